// For each binary, gprof's gmon.BUILDID.out, a link gmon.BUILDID.exe and gmon.BUILDID.json.
#pragma once

#include "export/export.h"

FolderExporter export_gmon;
