"""The static flame graph, read by an XML parser."""

from xml.etree import ElementTree

import pytest

from harness import spoor

SVG = "{http://www.w3.org/2000/svg}"


def draw(folded, *options):
    return ElementTree.fromstring(
        spoor("export", "-", "-f", "svg", *options, input=folded, text=False).stdout)


def boxes(picture):
    """Each box's geometry, by the first line of its title."""
    return {group.find(SVG + "title").text.split("\n")[0]:
            {key: float(group.find(SVG + "rect").get(key)) for key in ("x", "y", "width")}
            for group in picture.iter(SVG + "g")}


def test_boxes_hang_from_their_callers_and_are_as_wide_as_their_share():
    picture = draw(b"app;main;wide 60\napp;main;narrow;leaf 30\napp;main 10\n")
    box = boxes(picture)
    for name, share in (("main", 1), ("wide", 0.6), ("narrow", 0.3), ("leaf", 0.3)):
        assert box[name]["width"] == pytest.approx(share * box["all"]["width"], abs=1)
    assert box["leaf"]["y"] > box["narrow"]["y"] == box["wide"]["y"] > box["main"]["y"]
    assert box["leaf"]["x"] == box["narrow"]["x"] >= box["wide"]["x"] + box["wide"]["width"]
    assert "wide\n60, 60.00%" in [title.text for title in picture.iter(SVG + "title")]


def test_hostile_names_stay_text():
    names = [b"</title><script>alert(1)</script>", b"a&b]]>\"'", b"\x1b[31m\xff", b"\xef\xbf\xbf"]
    picture = draw(b"app;" + b";".join(names) + b" 1\n")
    assert {element.tag.removeprefix(SVG) for element in picture.iter()} == {
        "svg", "style", "rect", "text", "g", "title"}
    assert {names[0].decode(), names[1].decode(), "\\x1b[31m\\xff"} < set(boxes(picture))


def test_labels_are_cut_to_their_boxes_between_characters():
    picture = draw(f"app;{'ü' * 100} 1\napp;outer::inner::function_name(int) 1\n"
                   "app;rest 8\n".encode())
    labels = [text.text for text in picture.iter(SVG + "text")]
    assert "ü" * 15 + "…" in labels and "function_name" in labels


def test_deep_stacks_keep_the_picture_small_and_say_so():
    recursive = draw(b"app;main;" + b"again;" * 5000 + b"end 1\n")
    assert set(boxes(recursive)) == {"all", "app", "main", "again (recursive)", "end"}
    tall = draw(b"app;" + b";".join(b"f%d" % level for level in range(5000)) + b" 1\n")
    assert len(boxes(tall)) == 500 and "not drawn" in "".join(tall.itertext())


def test_empty_profile_says_so():
    assert "no samples" in "".join(draw(b"app;main 1\n", "--process", "absent").itertext())
