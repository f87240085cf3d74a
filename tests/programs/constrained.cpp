// Functions whose symbols hold a requires-clause or an explicit object parameter.
#include <concepts>

template <class T> struct Queue {
    Queue()
        requires std::default_initializable<T>
    {
    }
    template <class U>
    U push(U item)
        requires std::same_as<T, U>
    {
        return item;
    }
    int size(this const Queue &) {
        return 0;
    }
};

int main() {
    Queue<int> queue;
    return queue.push(0) + queue.size();
}
