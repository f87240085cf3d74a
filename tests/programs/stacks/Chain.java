// A chain of calls in which `interpreted` is kept from being compiled, and the others are not.
public class Chain {
    static long leaf(long value) {
        for (int turn = 0; turn < 20; turn++)
            value = value * 31 + (value >> 7);
        return value;
    }

    static long inner(long value) {
        return leaf(value) ^ leaf(value + 1);
    }

    static long interpreted(long value) {
        long first = inner(value), second = inner(first), third = inner(second);
        return first + second + third;
    }

    static long middle(long value) {
        return interpreted(value) + 1;
    }

    static long outer(long value) {
        return middle(value) + 2;
    }

    public static void main(String[] arguments) {
        long value = 1;
        for (int turn = 0; turn < 2000000; turn++)
            value = outer(value);
        System.out.println(ProcessHandle.current().pid());
    }
}
