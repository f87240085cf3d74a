// Folded stacks, as flame graph tools read them: "process;outermost;...;innermost COUNT".
#pragma once

#include "export/export.h"

StreamExporter export_folded;
