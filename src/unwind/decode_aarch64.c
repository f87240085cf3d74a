#include "base/cursor.h"
#include "unwind/instruction.h"

enum { X16 = 16, X17, FP = 29, LR, SP, NOP = 0xd503201f };

static uint32_t field(uint32_t word, unsigned low, unsigned count) {
    return word >> low & ((1U << count) - 1);
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned count) {
    return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

static void note_move(Instruction *out, unsigned number, bool is_load, int32_t offset) {
    if (number == FP || number == LR)
        *(number == FP ? &out->fp : &out->link) = (Move){is_load ? MOVE_LOAD : MOVE_STORE, offset};
}

// Loads and stores at sp, of one register or a pair, which may move sp before or after.
static void describe_transfer(uint32_t word, Instruction *out) {
    enum { AFTER = 1, BEFORE = 3 };
    bool is_vector = field(word, 26, 1);
    bool is_pair = (word & 0x3a000000) == 0x28000000;
    unsigned size = field(word, 30, 2);
    unsigned mode = 0;
    int32_t offset;
    if (is_pair) {
        mode = field(word, 23, 2);
        offset = signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2));
    } else if ((word & 0x3b200000) == 0x38000000) {
        mode = field(word, 10, 2);
        offset = signed_field(word, 12, 9);
    } else if ((word & 0x3b000000) == 0x39000000) {
        offset = (int32_t)(field(word, 10, 12) << size);
    } else {
        return;
    }
    if (mode == AFTER || mode == BEFORE) {
        *(mode == AFTER ? &out->sp_after : &out->sp_before) = offset;
        offset = 0;
    }
    if (is_vector || size != (is_pair ? 2U : 3U))
        return;
    note_move(out, field(word, 0, 5), field(word, 22, 1), offset);
    if (is_pair)
        note_move(out, field(word, 10, 5), field(word, 22, 1), offset + 8);
}

static void describe_data(uint32_t word, Instruction *out) {
    unsigned to = field(word, 0, 5);
    unsigned from = field(word, 5, 5);
    if ((word & 0xbf800000) == 0x91000000) { // add or sub of an immediate, and so mov with sp
        int32_t amount = (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));
        amount = field(word, 30, 1) ? -amount : amount;
        if (to == SP) {
            out->sp_change = from == SP ? SP_ADD : from == FP ? SP_FROM_FP : SP_LOSE;
            out->sp_before = amount;
        } else if (to == FP && from == SP) {
            out->fp = (Move){MOVE_ADDRESS, amount};
        }
    } else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000) {
        out->sp_change = to == SP ? SP_LOSE : SP_ADD;      // add or sub of a register; and
    } else if ((word & 0x1f00001f) == (0x10000000 | LR)) { // adr
        out->link.kind = MOVE_LOSE;
    } else if ((word & 0x7ffc001f) == 0x7100001f) { // cmp
        out->compared = (uint8_t)field(word, 10, 8);
    } else if (from == SP) {
        describe_transfer(word, out);
    }
}

Instruction decode_aarch64(Bytes code) {
    Cursor cursor = cursor_over(code);
    uint32_t word = cursor_u32(&cursor);
    Instruction out = {.size = 4, .flow = FLOW_NEXT};
    if (word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000) { // udf, brk
        out.flow = FLOW_STOP;
    } else if (word == NOP) {
        out.flow = FLOW_PADDING;
    } else if ((word & 0x7c000000) == 0x14000000) { // b, bl
        out.flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        out.distance = 4 * (int64_t)signed_field(word, 0, 26);
    } else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { // b.cond, cbz, tbz
        out.flow = FLOW_BRANCH;
        out.distance = 4 * (int64_t)signed_field(word, 5, field(word, 25, 1) ? 14 : 19);
        out.if_equal = (word & 0xff00000f) == 0x54000000;
    } else if ((word & 0xfe9f0000) == 0xd61f0000) { // br, blr, ret, and their signed forms
        unsigned kind = field(word, 21, 2);
        unsigned number = field(word, 5, 5);
        out.flow = kind == 2                        ? FLOW_RETURN
                   : kind == 1                      ? FLOW_CALL_INDIRECT
                   : number == X16 || number == X17 ? FLOW_JUMP_IMPORT
                                                    : FLOW_JUMP_INDIRECT;
    } else {
        describe_data(word, &out);
    }
    return out;
}
