#include "cli/display.h"

enum { FEWEST_ROWS = 10 };

const Option display_options[] = {
    {0, "json", nullptr, "print JSON", parse_flag, offsetof(DisplaySettings, json)},
    {0, "full-names", nullptr, "never shorten a name to fit the terminal", parse_flag,
     offsetof(DisplaySettings, full_names)},
    {0, "width", "COLUMNS", "shorten names to fit this width, also in a pipe", parse_count,
     offsetof(DisplaySettings, width)},
    {},
};

Screen cli_screen(const DisplaySettings *settings) {
    Screen screen = screen_of(stdout);
    if (settings->full_names || settings->width)
        screen.width = settings->full_names ? UNLIMITED_WIDTH : settings->width;
    return screen;
}

size_t cli_row_limit(const DisplaySettings *settings, uint32_t wanted, size_t other_lines) {
    size_t height = settings->json ? 0 : screen_of(stdout).height;
    if (wanted || !height)
        return wanted ? wanted : SIZE_MAX;
    return MAX(height, FEWEST_ROWS + other_lines) - other_lines;
}
