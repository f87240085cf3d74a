// x86-64 routines whose unwind data is odd, wrong or missing. Each loops as often as %rdi says,
// unless it takes a function to call.
#define BEGIN(name) .globl name; .type name, @function; .p2align 4; name:
#define END(name) .size name, . - name
#define LOOP 1: dec %rdi; jnz 1b

    .text
// As in OpenSSL: the CFA is *(%rsp + 8 * %r9 + 8) + 8.
BEGIN(cfa_in_memory)
    .cfi_startproc
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    mov $5, %r9d
    sub $256, %rsp
    and $-64, %rsp
    mov %rax, 8(%rsp, %r9, 8)
    .cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8
    xor %eax, %eax
    LOOP
    mov 8(%rsp, %r9, 8), %rsp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
END(cfa_in_memory)

// As in OpenSSL's SHA-2: the CFA is *(%rsp - 8) + 8.
BEGIN(cfa_in_red_zone)
    .cfi_startproc
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    sub $256, %rsp
    and $-64, %rsp
    mov %rax, -8(%rsp)
    .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8
    LOOP
    mov -8(%rsp), %rsp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
END(cfa_in_red_zone)

BEGIN(bare_leaf)
    LOOP
    ret
END(bare_leaf)

// Its frame holds what looks like the return address of another call.
BEGIN(bare_with_pushes)
    push %rbx
    push %r12
    lea decoy_return(%rip), %rax
    push %rax
    LOOP
    add $8, %rsp
    pop %r12
    pop %rbx
    ret
END(bare_with_pushes)

BEGIN(bare_with_scratch_rbp)
    push %rbp
    mov %rdi, %rbp
    LOOP
    pop %rbp
    ret
END(bare_with_scratch_rbp)

// Nothing but a scan finds its caller, as no path in the code leads to the return.
BEGIN(bare_without_exit)
    lea decoy_return(%rip), %rax
    push %rax
    push %rax
    lea 2f(%rip), %rax
    mov %rsp, %rdx
    LOOP
    mov %rdx, %rsp
    jmp *%rax
2:  add $16, %rsp
    ret
END(bare_without_exit)

BEGIN(decoy)
    .cfi_startproc
    call bare_leaf
decoy_return:
    ret
    .cfi_endproc
END(decoy)

// The second epilogue goes on from the first one's state. What the CFI takes for a return address
// is 0, which must not pass for a root.
BEGIN(wrong_cfi)
    .cfi_startproc
    push $0
    .cfi_adjust_cfa_offset 8
    push $0
    .cfi_adjust_cfa_offset 8
    test %rdi, %rdi
    jnz 1f
    add $16, %rsp
    .cfi_adjust_cfa_offset -16
    ret
    LOOP
    add $16, %rsp
    .cfi_adjust_cfa_offset -16
    ret
    .cfi_endproc
END(wrong_cfi)

// call_on_stack(function, top), with right CFI.
BEGIN(call_on_stack)
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rsi, %rsp
    call *%rdi
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
END(call_on_stack)

// jump_to_stack(function, top): a coroutine's first switch, which never comes back.
BEGIN(jump_to_stack)
    xor %ebp, %ebp
    mov %rsi, %rsp
    jmp *%rdi
END(jump_to_stack)

// raw_clone(function, top): a thread without libc's help.
BEGIN(raw_clone)
    mov %rdi, %r9
    mov $0x10f00, %edi
    mov $56, %eax
    syscall
    test %eax, %eax
    jnz 1f
    call *%r9
    xor %edi, %edi
    mov $60, %eax
    syscall
1:  ret
END(raw_clone)

    .section .note.GNU-stack, "", @progbits
