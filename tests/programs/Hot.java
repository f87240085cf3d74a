import java.lang.management.ManagementFactory;

/** Spins in one method, for half a second of CPU time. */
public class Hot {
    static int hotLoop(int seed) {
        for (int turn = 0; turn < 1000000; turn++) seed = seed * 31 ^ turn;
        return seed;
    }

    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        long until = threads.getCurrentThreadCpuTime() + 500_000_000L;
        int seed = 0;
        while (threads.getCurrentThreadCpuTime() < until) seed = hotLoop(seed);
        System.out.println(seed);
    }
}
