"""The viewer's page in headless Chromium."""

import json
import re
import shutil

import pytest

from harness import BUILD, PROGRAMS, run, spoor
from viewer_page import Page, export_page, percent, shown_as

# Rows of its flame graph: all, app, main, then parse and render.
FOLDED = """\
app;main;parse;scan 40
app;main;parse;parse;scan 10
app;main;parse 10
app;main;render;scan 10
app;main;render;write_[k] 20
app;[truncated];lost_caller 10
"""
OWN_FUNCTIONS = "first_act|second_act|shared|folded_in|main|aside|nap"
TALL = {"viewport": {"width": 1400, "height": 2400}}


def folded_page(browser, scratch, text, *arguments, **options):
    (scratch / "in.folded").write_text(text)
    return Page(browser, export_page(scratch / "in.folded"), *arguments, **options)


@pytest.fixture
def page(browser, scratch):
    return folded_page(browser, scratch, FOLDED)


@pytest.fixture(scope="module")
def acts(build, binaries):
    path = binaries / "acts.spoor"
    spoor("record", "-q", "-o", path, "--", build("acts.c", "-g"))
    return path


def report(profile, *options):
    answer = json.loads(spoor("report", profile, "--json", "--threshold", "0", *options).stdout)
    return answer.get("rows") or answer.get("nodes") or answer["lines"]


def assert_functions_match_report(page, profile, *filters):
    shown = sorted((row["name"], percent(row["shares"][0]), percent(row["shares"][1]))
                   for row in page.rows("Functions"))
    expected = sorted((row["name"], row["self_percent"], row["total_percent"])
                      for row in report(profile, "--flat", *filters)
                      if re.fullmatch(OWN_FUNCTIONS, row["name"]))
    assert expected
    assert shown == [(name, shown_as(own), shown_as(total)) for name, own, total in expected]


def functions_page(browser, profile, fragment=""):
    """The list of the program's own functions: those of the kernel would not all be in sight."""
    return Page(browser, export_page(profile),
                f"#view=functions&search=/^({OWN_FUNCTIONS})$/{fragment}", **TALL)


def test_boxes_are_as_wide_as_their_share_and_describe_themselves(page):
    assert [page.hover(across, 3) for across in (0.01, 0.59, 0.61, 0.89, 0.91)] == [
        "parse", "parse", "render", "render", "lost_caller"]
    assert page.hover(0.55, 4) is None
    assert page.hover(0.3, 3) == "parse"
    assert page.text(".tooltip .costs").split() == ["Total", "60.0%", "60", "Self", "10.0%", "10"]


def test_profile_without_times_has_no_timeline(page, browser, acts, scratch):
    assert page.texts(".timeline") == []
    spoor("export", acts, "-o", scratch / "summed.pprof")
    summed = Page(browser, export_page(scratch / "summed.pprof"))
    assert summed.texts(".timeline") == [] and " stacks, " in summed.text(".health")


def test_colours_tell_program_kernel_and_cut_stacks_apart(page):
    assert page.hover(0.7, 4) == "write" and page.hover(0.95, 2) == "[truncated]"
    program, kernel, cut = page.colour(0.3, 3), page.colour(0.7, 4), page.colour(0.95, 2)
    assert program[0] > program[1] > program[2]
    assert kernel[2] > kernel[0] > kernel[1]
    assert cut[0] > cut[2] > cut[1]
    assert page.texts("footer [class^=entry]") == ["Program", "Kernel", "Cut stack"]


def test_zoom_fills_the_width_and_survives_in_the_address(page, browser):
    page.click_box(0.7, 3, times=2)
    assert [page.hover(across, 4) for across in (0.01, 0.65, 0.68, 0.99)] == [
        "write", "write", "scan", "scan"]
    again = Page(browser, page.path, page.fragment())
    assert again.hover(0.01, 3) == "render"
    again.press("Escape")
    assert again.hover(0.01, 3) == "parse"


def test_back_button_undoes_a_zoom(page):
    page.click_box(0.7, 3, times=2)
    assert "zoom=" in page.fragment()
    page.do("await page.goBack(); await page.waitForSelector('.chip', { state: 'detached' })")
    assert page.hover(0.01, 3) == "parse"


def test_search_counts_each_sample_once_and_marks_the_matches(page):
    before = page.colour(0.3, 3)
    assert page.search("PARSE") == "60.0%"
    assert page.colour(0.3, 3) != before and page.colour(0.7, 3)[3] < 255
    assert page.search("/^(scan|parse)$/") == "70.0%"
    assert page.shares("Hottest functions") == {"scan": 60, "parse": 60}
    assert page.search("pars.") == page.search("/(/") == "no match"


def test_bottom_up_starts_from_where_samples_ended(page):
    page.press("i")
    assert [page.hover(0.3, 1), page.hover(0.3, 2), page.hover(0.55, 2)] == [
        "scan", "parse", "render"]
    page.click_box(0.55, 2, times=2)
    assert page.hover(0.01, 2) == "render"


def test_keys_move_through_the_flame_graph(page):
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert page.text(".inspector .full-name") == "render"
    page.press("Enter")
    assert page.hover(0.01, 3) == "render"
    page.press("Backspace", "/", "s", "c", "a", "n", "Enter")
    assert page.hover(0.01, 3) == "parse" and page.text(".matched") == "60.0%"


def test_call_tree_opens_its_hottest_path_and_follows_keys(page):
    page.press("2")
    assert [row["name"] for row in page.rows("Call tree")] == [
        "app", "main", "parse", "scan", "parse", "render", "[truncated]"]
    page.press("End", "ArrowUp", "ArrowRight", "ArrowRight")
    assert page.text(".inspector .full-name") == "write"
    page.press("Home", "ArrowLeft")
    assert [row["name"] for row in page.rows("Call tree")] == ["app"]


def test_call_tree_shows_the_function_that_was_selected_elsewhere(page):
    page.choose("Hottest functions", "write")
    page.press("2")
    assert [row["name"] for row in page.rows("Call tree") if row["selected"]] == ["write"]


def test_function_list_sorts_by_any_column(page):
    def names():
        return [row["name"] for row in page.rows("Functions")]
    page.click("button:text('Functions')")
    assert names()[:2] == ["scan", "write"]
    page.click(".head button:text('Total')")
    assert names()[0] == "main"
    page.click(".head button:text('Total')")
    assert names()[-1] == "main"
    page.click(".head button:text('Function')")
    assert names() == sorted(names())


def test_functions_cost_what_report_says(browser, acts):
    assert_functions_match_report(functions_page(browser, acts), acts)


@pytest.mark.parametrize("function", ["shared", "second_act"])
def test_callers_descendants_and_lines_cost_what_report_says(browser, acts, function):
    page = functions_page(browser, acts)
    page.choose("Functions", function)
    for table, option in (("Callers", "--callers"), ("Descendants", "--callees")):
        nodes = report(acts, option, function, "--keep-recursion")
        direct = [node for node in nodes if node["depth"] == 1]
        assert direct or (table, function) == ("Descendants", "shared")
        shown = page.rows(table) if direct else []
        for node in direct:
            assert shown_as(node["total_percent"]) in [
                percent(row["shares"][0]) for row in shown if row["name"] == node["name"]]
    assert page.shares("Hottest lines") == {
        f"acts.c:{line['line']}": shown_as(line["total_percent"])
        for line in report(acts, "--lines", function) if line["function"] == function}


def test_dragged_range_narrows_as_since_and_until_do(browser, acts):
    page = functions_page(browser, acts)
    page.drag(0.25, 0.75)
    since, until = map(int, re.search(r"range=(\d+)-(\d+)", page.fragment()).groups())
    duration = json.loads(spoor("info", acts, "--json").stdout)["duration_ns"]
    assert [since / duration, until / duration] == pytest.approx([0.25, 0.75], abs=0.01)
    # The page keeps times to the microsecond.
    since, until = since // 1000, until // 1000
    page = functions_page(browser, acts, f"&range={since}000-{until}000")
    assert_functions_match_report(page, acts, "--since", f"{since}us", "--until", f"{until}us")
    page.click("button:text('Magnify the range')")
    assert "window=" in page.fragment()
    page.click(".chip")
    assert_functions_match_report(page, acts)


def test_chosen_thread_narrows_every_view(browser, acts):
    page = functions_page(browser, acts)
    page.click(".track .label:has-text('stagehand')")
    assert_functions_match_report(page, acts, "--thread", "stagehand")
    assert "first_act" not in page.shares("Hottest functions")
    page.press("1")
    assert page.search("first_act") == "no match"


def test_state_selector_shows_where_threads_waited(browser, build, record):
    profile = record(build("acts.c", "-g"), "0.05", options=["--wall"]).path
    page = functions_page(browser, profile)
    assert_functions_match_report(page, profile)
    page.click("button:text('Blocked')")
    assert_functions_match_report(page, profile, "--state", "blocked")
    assert page.shares("Functions", column=1)["nap"] > 0
    page.press("Escape", "1")
    red, green, blue, _ = page.colour(0.1, 3)
    assert blue > green > red


def test_two_clicks_lead_to_the_guilty_line(browser, acts):
    page = Page(browser, export_page(acts, "--with-source"))
    page.click(".inspector .rows .row")
    page.click("[aria-label='Hottest lines'] .rows .row")
    [line] = [row for row in page.rows("Source lines") if row["selected"]]
    assert "// the guilty line" in line["label"]
    assert "first_act" in (PROGRAMS / "acts.c").read_text().split("\n")[int(line["name"]) - 2]


def test_source_text_stays_out_unless_asked_for(browser, acts):
    page = functions_page(browser, acts)
    page.choose("Functions", "first_act", times=2)
    assert [row["label"] for row in page.rows("Source lines") if not row["label"].isdigit()] == []
    assert "--with-source" in page.text(".advice")


def test_header_shows_health_and_details(browser, acts):
    page = Page(browser, export_page(acts))
    samples = json.loads(spoor("info", acts, "--json").stdout)["samples"]
    assert page.text(".health").startswith(f"{samples:,} samples")
    page.click(".health")
    assert "stagehand" in page.text("dialog")


def test_header_shows_notes(browser, acts, scratch):
    cut = scratch / "cut.spoor"
    cut.write_bytes(acts.read_bytes()[:-5])
    notes = json.loads(spoor("info", cut, "--json").stdout)["notes"]
    assert notes and Page(browser, export_page(cut)).texts(".notes li") == [
        note["text"] for note in notes]


def test_theme_follows_the_system_until_it_is_switched(browser, scratch):
    page = folded_page(browser, scratch, FOLDED, colorScheme="dark", deviceScaleFactor=2)
    dark = page.colour(0.3, 3)
    page.press("t")
    assert sum(page.colour(0.3, 3)) > sum(dark) + 100
    assert page.do("return page.locator('.flames canvas').evaluate("
                   "(canvas) => canvas.width / canvas.clientWidth)") == 2


def test_hostile_names_stay_text(browser, build, record, scratch):
    program = shutil.copy(build("hostile_markup.c", "-g"), scratch / "<img src=x>")
    page = Page(browser, export_page(record(program).path, "--with-source"), **TALL)
    assert page.text("h1") == "<img src=x>"
    assert "<b>\\x1b[31m" in page.texts(".track .name")
    page.click(".inspector .rows .row")
    assert page.text(".inspector .full-name") == "</script><img src=x onerror=alert(1)>"
    assert page.text(".inspector .link").startswith("<svg onload=alert(2)>.c:")
    page.hover(0.1, 1)
    page.press("2", "3", "4")
    page.click(".health")
    assert page.texts("img, svg, b") == []


def test_page_forbids_requests(page):
    refused = page.browser.run("""return page.evaluate(() => new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        fetch("data:,").then(() => resolve("allowed"), () => {});
    }))""")
    assert refused == "connect-src"


def test_empty_profile_says_so(browser, acts):
    page = Page(browser, export_page(acts, "--thread", "absent"))
    assert page.text(".empty strong") == "This profile has no samples"


def test_empty_selection_says_so(browser, acts):
    page = Page(browser, export_page(acts), "#range=900000000000-900000001000")
    assert page.text(".stage > .empty strong") == "No samples in this selection"
    page.press("Escape")
    assert page.hover(0.1, 1) == "acts"


def test_mistyped_fragment_gives_the_usual_view(browser, scratch):
    page = folded_page(browser, scratch, FOLDED,
                       "#view=constructor&func=999&track=77&zoom=9999-3&range=5-9&state=blocked")
    assert page.hover(0.01, 3) == "parse"


def test_page_that_was_cut_short_says_so(page, browser):
    page.path.write_bytes(page.path.read_bytes()[:-100])
    assert "cannot be read" in Page(browser, page.path).text(".empty strong")


def test_very_deep_stack_can_be_followed_to_its_end(browser, scratch):
    page = folded_page(browser, scratch, "app;main;" + "down;again;" * 5000 + "bottom 5\n")
    page.press("End")
    assert page.text(".inspector .full-name") == "bottom"
    page.press("Enter")
    assert "bottom" in [page.hover(0.5, row) for row in range(37, 42)]
    page.press("2")
    assert page.rows("Call tree")[-1]["name"] == "bottom"
    assert page.do("return page.locator('.stage .name:text-is(\"bottom\")').isVisible()")


def test_two_thousand_threads_are_all_within_reach(browser, scratch):
    run(BUILD / "tests" / "synthesize", scratch / "many.spoor", 20000, 2000, 1)
    page = Page(browser, export_page(scratch / "many.spoor"))
    assert len(page.texts(".track")) < 20
    page.do("await page.focus('.timeline .scroller')")
    page.press("End")
    assert "worker1999" in page.text(".chip")
    assert page.hover(0.5, 0) == "all" and "10.0 ms" in page.text(".tooltip")


def test_comparison_colours_what_changed_beyond_noise(browser, scratch):
    old, new, path = scratch / "old.folded", scratch / "new.folded", scratch / "change.html"
    old.write_text("v1;main;grew 2000\nv1;main;same.isra.0 2000\nv1;main;gone 1000\n")
    new.write_text("v2;main;grew 3000\nv2;main;same 2010\n")
    spoor("diff", old, new, "-o", path)
    page = Page(browser, path)
    assert [page.hover(across, 2) for across in (0.25, 0.7, 0.95)] == ["grew", "same", "gone"]
    grew, same, gone = (page.colour(across, 2) for across in (0.25, 0.7, 0.95))
    assert grew[0] > grew[2] + 50 and gone[2] > gone[0] + 50 and abs(same[0] - same[2]) < 20
    assert {row["name"]: row["numbers"][0] for row in page.rows("Hottest functions")} == {
        "grew": "+1,000+50.0%", "gone": "−1,000gone", "same": "+10noise"}
    page.press("2", "i", "3")
    assert page.rows("Functions")[0]["numbers"][1:3] == ["2,000", "3,000"]


def test_comparison_of_counts_with_time_is_in_the_old_unit_and_loses_no_small_share(browser,
                                                                                    scratch):
    old, new, path = scratch / "old.folded", scratch / "new.spoor", scratch / "change.html"
    old.write_text("app;main;work 10\n")
    many = "".join(f"app;main;work;part{number} 1\n" for number in range(100))
    spoor("export", "-", "-F", 99, "-o", new, input=many)
    spoor("diff", old, new, "-o", path)
    page = Page(browser, path)
    assert page.hover(0.01, 2) == "work" and "10 → 10" in page.text(".tooltip .costs")
