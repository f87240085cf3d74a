#include "export/svg.h"

#include <unistr.h>
#include <uniwidth.h>

#include "export/flame_style.h"
#include "report/health.h"

enum {
    WIDTH = 1200,
    MARGIN = 12,
    HEADER_HEIGHT = 58,
    FOOTER_HEIGHT = 34,
    ROW_HEIGHT = 18,
    PADDING = 3,
    SHADES = 5,
    MOST_ROWS = 500,
    SHORTEST_LABEL = 3,
};

constexpr double THINNEST_BOX = 0.5;
constexpr double THINNEST_TIP = 6;    // thinner boxes do not make the picture taller
constexpr double COLUMN_WIDTH = 6.65; // of the labels' monospaced font

// The viewer's light colours.
static const struct {
    int hue, saturation, lightness;
    const char *meaning;
} kinds[KIND_COUNT] = {
    [KIND_USER] = {31, 96, 72, "Program"},
    [KIND_LIBRARY] = {166, 38, 71, "Library"},
    [KIND_KERNEL] = {276, 55, 81, "Kernel"},
    [KIND_JIT] = {54, 78, 68, "JIT"},
    [KIND_PROCESS] = {220, 14, 86, nullptr},
    [KIND_CUT] = {355, 88, 75, "Cut stack"},
    [KIND_BLOCKED] = {214, 80, 80, "Mostly blocked"},
};

typedef struct {
    const CallNode *node;
    FrameKind kind;
    double left, width;
} Box;

typedef struct {
    VECTOR(Box) boxes;
    size_t rows;
    bool has_kind[KIND_COUNT], has_inlined, has_folded, is_too_deep;
} Layout;

static void lay_out(Layout *layout, const CallTree *tree) {
    double next_left[MOST_ROWS + 1] = {MARGIN};
    double scale = (WIDTH - 2.0 * MARGIN) / (double)tree->nodes.items[0].total;
    uint32_t id = 0, deepest = 0;
    do {
        const CallNode *node = &tree->nodes.items[id];
        Box box = {node, frame_kind(tree->profile, node->label), next_left[node->depth],
                   scale * (double)node->total};
        if (box.width < THINNEST_BOX || node->depth == MOST_ROWS) {
            layout->is_too_deep |= box.width >= THINNEST_BOX;
            id = call_tree_skip(tree, id);
            continue;
        }
        if (node->label.kind == CALL_FUNCTION && node->by_state[STATE_BLOCKED] > node->total / 2)
            box.kind = KIND_BLOCKED;
        VECTOR_PUSH(&layout->boxes, box);
        next_left[node->depth + 1] = box.left;
        next_left[node->depth] += box.width;
        if (box.width >= THINNEST_TIP)
            layout->rows = MAX(layout->rows, node->depth + 1);
        deepest = MAX(deepest, node->depth);
        layout->has_kind[box.kind] = true;
        layout->has_inlined |= node->inlined;
        layout->has_folded |= node->recursive;
        id = call_tree_next(tree, id);
    } while (id);
    layout->is_too_deep |= deepest >= layout->rows;
}

// Writes raw text as XML, cut to `room` columns.
static void write_text(FILE *out, const char *text, size_t room) {
    SCOPED_FREE char *clean = text_clean(text);
    size_t left = screen_columns(clean) > room ? room - 1 : SIZE_MAX;
    ucs4_t code;
    for (const uint8_t *at = (uint8_t *)clean, *next; (next = u8_next(&code, at)); at = next) {
        size_t columns = (size_t)MAX(0, uc_width(code, "UTF-8"));
        if (columns > left) {
            fputs("…", out);
            return;
        }
        left -= columns;
        // XML has no way at all to write the last two.
        if (code == '<' || code == '>' || code == '&' || code == 0xfffe || code == 0xffff)
            fprintf(out, "&#%u;", MIN(code, 0xfffd));
        else
            fwrite(at, 1, (size_t)(next - at), out);
    }
}

static void write_rectangle(FILE *out, const Box *box, size_t top, int height, int shade) {
    fprintf(out,
            "<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" rx=\"1.5\" "
            "fill=\"hsl(%d,%d%%,%d%%)\"/>",
            box->left, top, box->width - (box->width > 3 ? 0.8 : 0), height,
            kinds[box->kind].hue + 3 * shade, kinds[box->kind].saturation,
            kinds[box->kind].lightness + shade);
}

// The end of a name says most, so its outer namespaces go first.
static void write_label(FILE *out, const Box *box, const char *name, size_t top) {
    if (box->width < 2 * PADDING + SHORTEST_LABEL * COLUMN_WIDTH)
        return;
    size_t room = (size_t)((box->width - 2 * PADDING) / COLUMN_WIDTH);
    SCOPED_FREE char *simple = frame_short_name(name, box->kind);
    SCOPED_FREE char *marked = memory_printf("%s%s", simple, box->node->recursive ? " ↺" : "");
    const char *label = marked;
    for (const char *inner; strlen(label) > room && (inner = strstr(label, "::"));)
        label = inner + strlen("::");
    fprintf(out, "<text x=\"%.1f\" y=\"%zu\">", box->left + PADDING, top + ROW_HEIGHT - 6);
    write_text(out, label, room);
    fputs("</text>", out);
}

static void write_box(FILE *out, const Profile *profile, const Box *box, size_t top) {
    const CallNode *node = box->node;
    const char *name = call_label_name(profile, node->label);
    fputs(node->inlined ? "<g class=\"inlined\"><title>" : "<g><title>", out);
    write_text(out, name, UNLIMITED_WIDTH);
    fprintf(out, "%s%s\n%s, %.2f%%</title>", node->inlined ? " (inlined)" : "",
            node->recursive ? " (recursive)" : "", text_of_weight(profile, node->total).text,
            percent_of(node->total, profile_total_weight(profile)));
    // By name, so that a function keeps its shade from one graph to the next.
    int shade = (int)(hash_bytes(name, strlen(name)) % SHADES) - SHADES / 2;
    write_rectangle(out, box, top, ROW_HEIGHT - 1, node->label.kind == CALL_FUNCTION ? shade : 0);
    write_label(out, box, name, top);
    fputs("</g>\n", out);
}

// Consumes `text`.
static void write_caption(FILE *out, const char *style, size_t baseline, char *text) {
    enum { CAPTION_COLUMNS = 150 };
    fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%zu\">", style, MARGIN, baseline);
    write_text(out, text, CAPTION_COLUMNS);
    fputs("</text>\n", out);
    free(text);
}

static void write_legend(FILE *out, const Layout *layout, size_t baseline) {
    enum { SWATCH = 10, GAP = 16 };
    Box swatch = {.left = MARGIN, .width = SWATCH};
    for (; swatch.kind < KIND_COUNT; swatch.kind++) {
        const char *meaning = kinds[swatch.kind].meaning;
        if (!layout->has_kind[swatch.kind] || !meaning)
            continue;
        write_rectangle(out, &swatch, baseline - SWATCH + 1, SWATCH, 0);
        fprintf(out, "<text class=\"note\" x=\"%.0f\" y=\"%zu\">%s</text>\n", swatch.left + GAP,
                baseline, meaning);
        swatch.left += 2 * GAP + COLUMN_WIDTH * (double)strlen(meaning);
    }
    fprintf(out, "<text class=\"note\" x=\"%d\" y=\"%zu\" text-anchor=\"end\">%s%s%sspoor</text>\n",
            WIDTH - MARGIN, baseline, layout->has_inlined ? "pale and italic: inlined · " : "",
            layout->has_folded ? "↺: recursion, folded · " : "",
            layout->is_too_deep ? "the deepest calls are not drawn · " : "");
}

Error *export_svg(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                  FILE *out) {
    SCOPED(call_tree_deinit) CallTree tree;
    call_tree_init(&tree, profile, RECURSION_FOLDED);
    Layout layout = {.rows = 1};
    if (tree.nodes.items[0].total)
        lay_out(&layout, &tree);
    size_t floor = HEADER_HEIGHT + layout.rows * ROW_HEIGHT;
    size_t height = floor + FOOTER_HEIGHT;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\">\n"
            "<style>\n"
            "text { font: 11px 'DejaVu Sans Mono', Menlo, Consolas, monospace; fill: #1b1e24 }\n"
            ".heading, .note { font-family: system-ui, sans-serif }\n"
            ".heading { font-size: 15px; font-weight: 600 }\n"
            ".note { font-size: 12px; fill: #636a77 }\n"
            ".inlined rect { fill-opacity: 0.6 }\n"
            ".inlined text { font-style: italic }\n"
            "g:hover rect { stroke: #1b1e24 }\n"
            "</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" rx=\"6\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    write_caption(out, "heading", MARGIN + 14, health_describe_total(profile));
    write_caption(out, "note", MARGIN + 33, health_describe(profile));
    if (!layout.boxes.count)
        write_caption(out, "note", floor, memory_copy_string("This profile has no samples."));
    VECTOR_FOR_EACH(box, &layout.boxes) {
        if (box->node->depth < layout.rows)
            write_box(out, profile, box, HEADER_HEIGHT + box->node->depth * (size_t)ROW_HEIGHT);
    }
    write_legend(out, &layout, height - MARGIN);
    fputs("</svg>\n", out);
    VECTOR_FREE(&layout.boxes);
    return nullptr;
}
