// A capture's frames as events.
#pragma once

#include "source/event.h"
#include "source/sysprof/names.h"
#include "source/sysprof/reader.h"

// Zeroed, it is ready.
typedef struct {
    // The capture is being made on this machine, so /proc has the maps that it leaves out.
    bool may_use_proc;
    SysprofNames names;
    Map maps_time; // by pid: when /proc was last read, or UINT64_MAX once it has a MAP frame
    U64Vector kernel, user;
} SysprofDecoder;

void sysprof_decoder_deinit(SysprofDecoder *decoder);

// Whether sysprof_decode does anything with frames of this type.
bool sysprof_is_decoded(SysprofType type);

// Delivers the frame's events. For a raw stack it gives the walk and the thread, else null.
const UnwindResult *sysprof_decode(SysprofDecoder *decoder, const SysprofFrame *frame, Cursor body,
                                   const EventSink *sink, pid_t *tid);
