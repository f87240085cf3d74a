// How to get from a frame to its caller's. The CFA is the stack pointer as it was before the call.
#pragma once

#include "unwind/stack_reader.h"
#include "unwind/tables.h"

typedef enum {
    VALUE_SAME,          // the register still holds the caller's value
    VALUE_UNDEFINED,     // it is lost; of the return address, this marks a root
    VALUE_AT_OFFSET,     // *(CFA + operand)
    VALUE_IS_OFFSET,     // CFA + operand
    VALUE_IN_REGISTER,   // register number `operand`
    VALUE_AT_EXPRESSION, // *(the expression at `operand`)
    VALUE_IS_EXPRESSION, // the expression at `operand`
} ValueKind;

typedef struct {
    ValueKind kind;
    int32_t operand;
} ValueRule;

// One row of the table that CFI describes.
typedef struct {
    ValueRule cfa;      // VALUE_IN_REGISTER or VALUE_IS_EXPRESSION
    int64_t cfa_offset; // added to that register
    ValueRule registers[REGISTER_COUNT];
} RuleRow;

typedef struct {
    RuleRow row;
    Bytes expressions;  // operands are offsets into these, of a length and then the operations
    uint64_t described; // bit N: the function's CFI has had a rule for register N, here or earlier
    uint8_t return_register;
    bool is_signal_frame; // the "caller" was interrupted, and its pc is no return address
    bool was_not_called;  // a return address that leads here was planted, and follows no call
} FullRule;

// The rule at a link-time address, which for a caller is its return address less one. Besides CFI
// it knows signal trampolines and the bottom of makecontext's stacks. False if there is none.
bool rule_find(const UnwindTables *tables, uint64_t address, FullRule *rule);

static inline bool rule_is_root(const FullRule *rule) {
    return rule->row.registers[rule->return_register].kind == VALUE_UNDEFINED;
}

typedef enum {
    STEP_DONE,
    STEP_ROOT,
    STEP_NEEDS_REGISTER, // one that is not known
    STEP_NEEDS_MEMORY,   // that cannot be read
    STEP_BAD_RULE,
} StepOutcome;

// Turns a frame's registers into its caller's, if the outcome is STEP_DONE. Those that cannot be
// recovered become unknown.
StepOutcome rule_apply(const FullRule *rule, StackReader *stack, Registers *registers);

typedef enum {
    RULE_NONE,    // there is no unwind data
    RULE_FROM_SP, // CFA = sp + cfa_offset
    RULE_FROM_FP, // CFA = fp + cfa_offset
    RULE_ROOT,
    RULE_FULL, // only the full rule can say it
} RuleKind;

// What nearly every rule comes to if only pc, sp and fp matter. The caller's sp is the CFA.
typedef struct {
    uint32_t kind : 8; // RuleKind
    uint32_t cfa_offset : 24;
    // The return address is at CFA + this. 0, on aarch64 only: it is still in the link register.
    int16_t return_offset;
    // The caller's fp is at CFA + this. 0: fp is unchanged. In an epilogue the place may already
    // be below sp; see stack_read_saved.
    int16_t fp_offset;
} CompactRule;
static_assert(sizeof(CompactRule) == 8, "a compact rule is one word");

static inline bool rules_equal(CompactRule a, CompactRule b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

// For a frame whose fp points to the caller's, with the return address just above.
static inline CompactRule frame_pointer_rule(Arch arch) {
    int word = arch_info(arch)->word_size;
    return (CompactRule){RULE_FROM_FP, 2 * (unsigned)word, (int16_t)-word, (int16_t)(-2 * word)};
}

CompactRule rule_compact(Arch arch, const FullRule *rule);
// The reverse, for a rule from sp or fp. Where the other registers were saved, it cannot say.
FullRule rule_expand(Arch arch, CompactRule rule);
// rule_find, then rule_compact.
CompactRule rule_find_compact(const UnwindTables *tables, uint64_t address);
