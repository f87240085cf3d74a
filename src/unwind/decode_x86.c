#include "base/cursor.h"
#include "unwind/instruction.h"

// What follows each opcode. m: ModRM; b, w, z, v: an immediate of 8, 16, up to 32 and up to 64
// bits; B, Z: ModRM and then that; a: an address; p: it is a prefix; x: not understood.
static const char one_byte_layouts[] = "mmmmbz..mmmmbz.x"
                                       "mmmmbz..mmmmbz.."
                                       "mmmmbzp.mmmmbzp."
                                       "mmmmbzp.mmmmbzp."
                                       "................"
                                       "................"
                                       "xxmmppppzZbB...."
                                       "bbbbbbbbbbbbbbbb"
                                       "BZBBmmmmmmmmmmmm"
                                       "..........x....."
                                       "aaaa....bz......"
                                       "bbbbbbbbvvvvvvvv"
                                       "BBw.mmBZx.xxxbxx"
                                       "mmmmbbx.mmmmmmmm"
                                       "bbbbbbbbzzxb...."
                                       "pxppx.mm......mm";
static const char two_byte_layouts[] = "mmmmx..x..xxxm.B"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmxxxxmmmmmmmm"
                                       ".....xx.xxxxxxxx"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmmmmmmmmmmmmm"
                                       "BBBBmmm.mmmmmmmm"
                                       "zzzzzzzzzzzzzzzz"
                                       "mmmmmmmmmmmmmmmm"
                                       "xx.mBmmmxxxmBmmm"
                                       "mmmmmmmmmxBmmmmm"
                                       "mmBmBBBm........"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmmmmmmmmmmmmm"
                                       "mmmmmmmmmmmmmmmx";

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { BX = 3, SP, BP, NO_BASE = 16, INDEXED };
enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

typedef struct {
    int word_size;
    bool short_operand, short_address, is_vector;
    uint8_t rex, map, opcode;
    uint8_t reg; // ModRM's register, or more of the opcode
    bool is_memory;
    uint8_t base; // its other operand: a register, or the base of an address
    int32_t displacement, immediate;
} Fields;

// The prefixes that AVX brought. In 32-bit code, the same bytes may be old instructions.
static bool read_vector_prefix(Cursor *code, Fields *fields) {
    uint8_t prefix = fields->opcode;
    if ((prefix != 0xc4 && prefix != 0xc5 && prefix != 0x62) || !cursor_left(code) ||
        (fields->word_size == 4 && *code->at < 0xc0))
        return false;
    uint8_t first = cursor_u8(code);
    fields->map = prefix == 0xc5 ? MAP_0F : first & 7;
    cursor_skip(code, prefix == 0x62 ? 2 : prefix == 0xc4);
    fields->opcode = cursor_u8(code);
    return true;
}

// Returns the layout of the rest.
static char read_opcode(Cursor *code, Fields *fields) {
    while (one_byte_layouts[fields->opcode = cursor_u8(code)] == 'p') {
        fields->short_operand |= fields->opcode == 0x66;
        fields->short_address |= fields->opcode == 0x67;
    }
    if (fields->word_size == 8 && fields->opcode >> 4 == 4) {
        fields->rex = fields->opcode;
        fields->opcode = cursor_u8(code);
    }
    fields->is_vector = read_vector_prefix(code, fields);
    if (!fields->is_vector && fields->opcode == 0x0f) {
        fields->opcode = cursor_u8(code);
        fields->map = fields->opcode == 0x38   ? MAP_0F38
                      : fields->opcode == 0x3a ? MAP_0F3A
                                               : MAP_0F;
        if (fields->map != MAP_0F)
            fields->opcode = cursor_u8(code);
    }
    if (fields->map > MAP_0F)
        return fields->map == MAP_0F3A ? 'B' : 'm';
    return (fields->map == MAP_0F ? two_byte_layouts : one_byte_layouts)[fields->opcode];
}

static int32_t read_signed(Cursor *code, unsigned size) {
    return size == 1   ? (int8_t)cursor_u8(code)
           : size == 2 ? (int16_t)cursor_u16(code)
           : size == 4 ? (int32_t)cursor_u32(code)
                       : 0;
}

static void read_modrm(Cursor *code, Fields *fields) {
    uint8_t modrm = cursor_u8(code);
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    bool is_indexed = false;
    fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
    fields->is_memory = mode != 3;
    if (fields->is_memory && base == SP) {
        uint8_t sib = cursor_u8(code);
        is_indexed = (sib >> 3 & 7) != SP || (fields->rex & REX_X);
        base = sib & 7;
    }
    bool has_no_base = mode == 0 && base == BP;
    fields->displacement = read_signed(code, mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
    fields->base = is_indexed ? INDEXED : has_no_base ? NO_BASE : base | (fields->rex & REX_B) << 3;
}

static void read_operands(Cursor *code, char layout, Fields *fields) {
    if (layout == 'm' || layout == 'B' || layout == 'Z')
        read_modrm(code, fields);
    if (fields->map == MAP_ONE_BYTE && (fields->opcode | 1) == 0xf7 && (fields->reg & 7) < 2)
        layout = fields->opcode == 0xf6 ? 'b' : 'z'; // test, alone in its group
    if (layout == 'b' || layout == 'B')
        fields->immediate = read_signed(code, 1);
    else if (layout == 'w')
        fields->immediate = cursor_u16(code);
    else if (layout == 'v' && (fields->rex & REX_W))
        cursor_skip(code, 8);
    else if (layout == 'z' || layout == 'Z' || layout == 'v')
        fields->immediate =
            read_signed(code, fields->short_operand && !(fields->rex & REX_W) ? 2 : 4);
    else if (layout == 'a')
        cursor_skip(code, (unsigned)fields->word_size >> fields->short_address);
    else if (layout == 'x' || layout == 'p')
        cursor_fail(code);
}

static void describe_move(const Fields *fields, bool to_reg, Instruction *out) {
    unsigned to = to_reg ? fields->reg : fields->base;
    unsigned from = to_reg ? fields->base : fields->reg;
    if (fields->is_memory && fields->reg == BP && fields->base == SP)
        out->fp = (Move){to_reg ? MOVE_LOAD : MOVE_STORE, fields->displacement};
    else if (fields->is_memory)
        out->sp_change = to_reg && to == SP ? SP_LOSE : SP_ADD;
    else if (to == BP && from == SP)
        out->fp = (Move){MOVE_ADDRESS, 0};
    else if (to == SP)
        out->sp_change = from == BP ? SP_FROM_FP : SP_LOSE;
}

// Group 5 holds the indirect calls and jumps, and a push.
static void describe_group_5(const Fields *fields, Instruction *out) {
    enum { CALL = 2, JUMP = 4, PUSH = 6 };
    // A 32-bit PLT finds its table through ebx.
    bool is_fixed = fields->base == NO_BASE ||
                    (fields->word_size == 4 && fields->is_memory && fields->base == BX);
    if (fields->reg == CALL)
        out->flow = FLOW_CALL_INDIRECT;
    else if (fields->reg == JUMP)
        out->flow = is_fixed ? FLOW_JUMP_IMPORT : FLOW_JUMP_INDIRECT;
    else if (fields->reg == PUSH)
        out->sp_before = -fields->word_size;
}

// A function restores bp before it returns, so other writes to it need no notice.
static void describe(const Fields *fields, Instruction *out) {
    enum { ADD = 0, SUBTRACT = 5, COMPARE = 7 };
    bool names_bp = (fields->opcode & 7) == BP && !(fields->rex & REX_B);
    bool writes_sp = !fields->is_memory && fields->base == SP;
    switch (fields->opcode) {
    case 0x50 ... 0x57: // push
        out->fp.kind = names_bp ? MOVE_STORE : MOVE_NONE;
        out->sp_before = -fields->word_size;
        break;
    case 0x68:
    case 0x6a:
    case 0x9c:
        out->sp_before = -fields->word_size;
        break;
    case 0x58 ... 0x5f: // pop
        out->fp.kind = names_bp ? MOVE_LOAD : MOVE_NONE;
        out->sp_after = fields->word_size;
        break;
    case 0x8f:
    case 0x9d:
        out->sp_after = fields->word_size;
        break;
    case 0xc9: // leave
        out->sp_change = SP_FROM_FP;
        out->fp.kind = MOVE_LOAD;
        out->sp_after = fields->word_size;
        break;
    case 0x81:
    case 0x83:
        if (writes_sp && (fields->reg == ADD || fields->reg == SUBTRACT))
            out->sp_before = (int32_t)(fields->immediate * (int64_t)(fields->reg == ADD ? 1 : -1));
        else if (writes_sp && fields->reg != COMPARE)
            out->sp_change = SP_LOSE;
        else if (fields->reg == COMPARE && !fields->is_memory && fields->opcode == 0x83)
            out->compared = (uint8_t)fields->immediate;
        break;
    case 0x01: // add, and, sub
    case 0x21:
    case 0x29:
        out->sp_change = writes_sp ? SP_LOSE : SP_ADD;
        break;
    case 0x03:
    case 0x23:
    case 0x2b:
        out->sp_change = fields->reg == SP ? SP_LOSE : SP_ADD;
        break;
    case 0x87: // xchg
        out->sp_change = writes_sp || fields->reg == SP ? SP_LOSE : SP_ADD;
        break;
    case 0x89:
    case 0x8b:
        describe_move(fields, fields->opcode == 0x8b, out);
        break;
    case 0x8d: // lea
        if (fields->reg == SP) {
            out->sp_change = fields->base == SP   ? SP_ADD
                             : fields->base == BP ? SP_FROM_FP
                                                  : SP_LOSE;
            out->sp_before = fields->displacement;
        } else if (fields->reg == BP && fields->base == SP) {
            out->fp = (Move){MOVE_ADDRESS, fields->displacement};
        }
        break;
    case 0x90:
        out->flow = fields->rex & REX_B ? FLOW_NEXT : FLOW_PADDING;
        break;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        out->flow = FLOW_BRANCH;
        break;
    case 0xe8: // 32-bit code calls the next instruction to learn its own address
        if (fields->immediate || fields->word_size == 8)
            out->flow = FLOW_CALL;
        else
            out->sp_before = -fields->word_size;
        break;
    case 0xe9:
    case 0xeb:
        out->flow = FLOW_JUMP;
        break;
    case 0xc2:
    case 0xc3:
        out->flow = FLOW_RETURN;
        break;
    case 0xcd: // Go spells a breakpoint "int $3"
        out->flow = fields->immediate == 3 ? FLOW_STOP : FLOW_NEXT;
        break;
    case 0xff:
        describe_group_5(fields, out);
        break;
    default:
        break;
    }
}

static Instruction decode(Bytes bytes, int word_size) {
    Cursor code = cursor_over((Bytes){bytes.data, MIN(bytes.size, (size_t)LONGEST_INSTRUCTION)});
    Fields fields = {.word_size = word_size};
    read_operands(&code, read_opcode(&code, &fields), &fields);
    Instruction instruction = {.size = (uint8_t)cursor_offset(&code), .flow = FLOW_NEXT};
    instruction.distance = (int64_t)instruction.size + fields.immediate;
    if (code.failed || (fields.short_address && word_size == 4 && fields.is_memory))
        instruction.flow = FLOW_STOP;
    else if (fields.map == MAP_ONE_BYTE && !fields.is_vector)
        describe(&fields, &instruction);
    else if (fields.map == MAP_0F && !fields.is_vector && fields.opcode >> 4 == 8)
        instruction.flow = FLOW_BRANCH;
    else if (fields.map == MAP_0F && fields.opcode == 0x1f)
        instruction.flow = FLOW_PADDING;
    // No 64-bit code writes to esp, so these bytes are from the middle of an instruction.
    if (instruction.sp_change == SP_LOSE && word_size == 8 && !(fields.rex & REX_W))
        instruction.flow = FLOW_STOP;
    instruction.if_equal = instruction.flow == FLOW_BRANCH && fields.opcode % 16 == 4;
    return instruction;
}

Instruction decode_x86_64(Bytes code) {
    return decode(code, 8);
}

Instruction decode_i386(Bytes code) {
    return decode(code, 4);
}
