// A pool whose workers sort, but which is slow because they log under one lock, with a sleep.
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <pthread.h>
#include <random>
#include <string>
#include <thread>
#include <vector>

#define FRAME extern "C" __attribute__((noinline))

namespace
{
const int WORKERS = 4;
const int JOBS = 32;

std::mutex journal;
std::mutex queue_lock;
std::condition_variable changed;
std::deque<int> queue;
bool is_closed;
volatile unsigned result;
} // namespace

FRAME void sort_numbers(int seed)
{
    std::vector<unsigned> numbers(8000);

    std::generate(numbers.begin(), numbers.end(), std::minstd_rand(seed + 1));
    std::sort(numbers.begin(), numbers.end());
    result = numbers[0];
}

FRAME void flush_journal()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    result = 0;
}

FRAME void write_journal()
{
    std::lock_guard<std::mutex> guard(journal);

    flush_journal();
}

FRAME int take_job()
{
    std::unique_lock<std::mutex> guard(queue_lock);

    changed.wait(guard, [] { return is_closed || !queue.empty(); });
    if (queue.empty())
        return -1;

    int job = queue.front();
    queue.pop_front();
    return job;
}

FRAME void work(int number)
{
    pthread_setname_np(pthread_self(), ("worker-" + std::to_string(number)).c_str());
    for (int job; (job = take_job()) >= 0;) {
        sort_numbers(job);
        write_journal();
    }
}

// It has nothing to do, and waits longer than any worker does.
FRAME void stand_by(std::mutex *lock, std::condition_variable *wake, const bool *is_over)
{
    std::unique_lock<std::mutex> guard(*lock);

    pthread_setname_np(pthread_self(), "spare");
    wake->wait(guard, [=] { return *is_over; });
}

int main(int count, char **words)
{
    int jobs = count > 1 ? std::stoi(words[1]) : JOBS;
    std::mutex lock;
    std::condition_variable wake;
    bool is_over = false;
    std::thread spare(stand_by, &lock, &wake, &is_over);
    std::vector<std::thread> workers;

    workers.reserve(WORKERS);
    for (int number = 0; number < WORKERS; number++)
        workers.emplace_back(work, number);
    {
        std::lock_guard<std::mutex> guard(queue_lock);
        for (int job = 0; job < jobs; job++)
            queue.push_back(job);
        is_closed = true;
    }
    changed.notify_all();
    for (std::thread &worker : workers)
        worker.join();

    {
        std::lock_guard<std::mutex> guard(lock);
        is_over = true;
    }
    wake.notify_one();
    spare.join();
}
