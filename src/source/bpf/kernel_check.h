// Whether the BPF program may be tried on a kernel.
#pragma once

#include "base/error.h"

// Takes what `uname -r` and `uname -v` print, and Ubuntu's /proc/version_signature or "".
[[nodiscard]] Error *bpf_check_kernel(const char *release, const char *version,
                                      const char *signature);
[[nodiscard]] Error *bpf_check_running_kernel(void);
