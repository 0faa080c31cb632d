/** The C that every module shares: loading, a pool of threads, and the way back to JavaScript. */

/** The functions of `defineCommon`, which the runtime compiles once. */
export const COMMON_FUNCTIONS: readonly string[] = ["f32", "f64"].flatMap((type) => [
  `block_${type}_packed`,
  `block_${type}_direct`,
]);

/** What a module may ask of the runtime. */
export const RUNTIME_INTERFACE = `
typedef void Task(long task, long frame, long from, long to, long scratch);
typedef void Common(${Array(12).fill("long")});
struct runtime {
  void (*parallel)(Task *run, long task, long frame, long parts);
  void (*host)(long index, long table);
  Common *common[${COMMON_FUNCTIONS.length}];
  long scratch;
};`;

/** Follows the common functions. */
export const runtimeSource = (maxThreads: number, scratchBytes: number): string => `
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_SEQ_CST)
#define APART __attribute__((aligned(128)))
#if defined(__x86_64__)
#define RELAX() __asm__ volatile("pause")
#elif defined(__aarch64__)
#define RELAX() __asm__ volatile("yield")
#else
#define RELAX()
#endif

enum { PIECES_PER_THREAD = 8, SPINS = 64, IDLE_NANOSECONDS = 300000, STACK_BYTES = 4 << 20 };

/* Each thread has a stretch of a job's pieces: the same from one task to the next, so that its data stays in its cache. It takes
   them from the front, and others take from the back. The job may be read only by a thread that holds a piece of it. */
static struct { APART unsigned stretch; pthread_t id; } threads[${maxThreads}];
static APART char scratch[${maxThreads}][${scratchBytes}];
static APART struct { Task *run; long task, frame, parts, pieces; } job;
static APART long unfinished;
static APART long wanted = 1, started = 1, sleepers, is_closing;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;

#define FRONT(stretch) ((stretch) & 0xffff)
#define BACK(stretch) ((stretch) >> 16)

static int has_pieces(long thread) {
  unsigned stretch = LOAD(threads[thread].stretch);
  return FRONT(stretch) < BACK(stretch);
}

static void work(long self) {
  long done = 0, count = LOAD(wanted);
  for (long i = 0; i < count; i++) {
    unsigned *place = &threads[(self + i) % count].stretch, stretch = LOAD(*place);
    while (FRONT(stretch) < BACK(stretch)) {
      unsigned rest = i ? stretch - 0x10000 : stretch + 1;
      if (!__atomic_compare_exchange_n(place, &stretch, rest, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) continue;
      long piece = i ? BACK(rest) : FRONT(stretch);
      long from = piece * job.parts / job.pieces, to = (piece + 1) * job.parts / job.pieces;
      job.run(job.task, job.frame, from, to, (long)scratch[self]);
      done++;
      stretch = LOAD(*place);
    }
  }
  if (done) ADD(unfinished, -done);
}

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void *serve(void *argument) {
  long self = (long)argument, since = now();
  for (long spins = 1; !LOAD(is_closing); spins++) {
    if (has_pieces(self)) {
      work(self);
      since = now();
    } else if (spins % SPINS || now() - since < IDLE_NANOSECONDS) RELAX();
    else {
      pthread_mutex_lock(&lock);
      ADD(sleepers, 1);
      if (!has_pieces(self) && !LOAD(is_closing)) pthread_cond_wait(&has_work, &lock);
      ADD(sleepers, -1);
      pthread_mutex_unlock(&lock);
      if (self < LOAD(wanted)) since = now();
    }
  }
  return 0;
}

static void wake(void) {
  pthread_mutex_lock(&lock);
  pthread_cond_broadcast(&has_work);
  pthread_mutex_unlock(&lock);
}

/* If the system refuses a thread, the others take its pieces. Signals stay with Node's threads. */
static void start_threads(void) {
  sigset_t all, before;
  pthread_attr_t attributes;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  for (; started < wanted; started++)
    if (pthread_create(&threads[started].id, &attributes, serve, (void *)started)) threads[started].id = 0;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, 0);
}

/* A worker thread of Node that ends unloads this code. */
__attribute__((destructor)) static void stop_threads(void) {
  STORE(is_closing, 1);
  wake();
  for (long i = 1; i < started; i++)
    if (threads[i].id) pthread_join(threads[i].id, 0);
}

static void parallel(Task *run, long task, long frame, long parts) {
  long count = wanted, pieces = parts < count * PIECES_PER_THREAD ? parts : count * PIECES_PER_THREAD;
  if (count == 1) {
    run(task, frame, 0, parts, (long)scratch[0]);
    return;
  }
  if (started < count) start_threads();
  job.run = run, job.task = task, job.frame = frame, job.parts = parts, job.pieces = pieces;
  STORE(unfinished, pieces);
  for (long i = count - 1; i >= 0; i--) {
    unsigned front = (i * pieces + count - 1) / count, back = ((i + 1) * pieces + count - 1) / count;
    __atomic_store_n(&threads[i].stretch, front | back << 16, __ATOMIC_RELEASE);
  }
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (LOAD(sleepers)) wake();
  work(0);
  /* A thread that lost its core in the middle of a piece may need this one. */
  for (long spins = 1; LOAD(unfinished); spins++)
    if (spins % (16 * SPINS)) RELAX();
    else sched_yield();
}

/* A host task may call back into the library, so calls nest. One that fails leaves its call at once. */
typedef int Host(long index);
static struct call { Host *host; sigjmp_buf exit; } *current;

static void host(long index, long table) {
  if (current->host(index)) siglongjmp(current->exit, 1);
}

${COMMON_FUNCTIONS.map((name) => `Common run_${name};`).join("\n")}
static const struct runtime services = {parallel, host, {${COMMON_FUNCTIONS.map((name) => `run_${name}`)}}, (long)scratch};

long open_module(const char *path) {
  void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (module) *(const struct runtime **)dlsym(module, "runtime") = &services;
  return (long)module;
}
const char *last_error(void) { return dlerror(); }
long find_function(long module, const char *name) { return (long)dlsym((void *)module, name); }
void close_module(long module) { dlclose((void *)module); }

void call_main(long main, long frame, long count) {
  STORE(wanted, count);
  ((void (*)(long))main)(frame);
}

void call_main_with_host(long main, long frame, long count, Host *callback) {
  struct call call = {callback}, *outer = current;
  current = &call;
  if (!sigsetjmp(call.exit, 0)) call_main(main, frame, count);
  current = outer;
}

void call_task(long run, long frame, long parts, long count) {
  STORE(wanted, count);
  parallel((Task *)run, 0, frame, parts);
}

void copy_bytes(long to, long from, long bytes) { __builtin_memcpy((void *)to, (void *)from, bytes); }

void advise_huge_pages(long address, long bytes) {
#ifdef MADV_HUGEPAGE
  madvise((void *)address, bytes, MADV_HUGEPAGE);
#endif
}
`;
