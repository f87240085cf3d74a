// What one machine instruction does to the flow of control and to the frame.
#pragma once

#include "base/common.h"

typedef enum {
    FLOW_STOP, // it traps, or is not understood
    FLOW_NEXT,
    FLOW_PADDING,
    FLOW_BRANCH, // to the target or on
    FLOW_JUMP,
    FLOW_JUMP_INDIRECT, // a switch, or a tail call
    FLOW_JUMP_IMPORT,   // through a fixed pointer, as in a PLT: a tail call
    FLOW_CALL,
    FLOW_CALL_INDIRECT,
    FLOW_RETURN,
} Flow;

typedef enum { SP_ADD, SP_FROM_FP, SP_LOSE } SpChange;
typedef enum { MOVE_NONE, MOVE_STORE, MOVE_LOAD, MOVE_ADDRESS, MOVE_LOSE } MoveKind;

// Stores a register at sp + offset, loads it from there, sets it to that address, or to
// something else.
typedef struct {
    MoveKind kind;
    int32_t offset;
} Move;

// The effects take place in the order of the fields.
typedef struct {
    uint8_t size;
    Flow flow;
    int64_t distance; // from this instruction to the target
    SpChange sp_change;
    int32_t sp_before;
    Move fp, link;
    int32_t sp_after;
    uint8_t compared; // the small constant that it compares a register with, or 0
    bool if_equal;    // a branch that is taken if the two were equal
} Instruction;

enum { LONGEST_INSTRUCTION = 15 };

// Each decodes the instruction that `code` starts with.
Instruction decode_x86_64(Bytes code);
Instruction decode_i386(Bytes code);
Instruction decode_aarch64(Bytes code);
