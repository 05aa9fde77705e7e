// Collects what image libraries print, through glibc's assignable `stderr`.
#include <kindling/data/codec_messages.h>

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <iostream>
#include <mutex>
#include <new>

namespace kindling {
namespace {

thread_local std::string* collected = nullptr;

bool collect(const char* data, size_t size) {
  if (collected != nullptr && collected->size() < 4096) collected->append(data, size);
  return collected != nullptr;
}

/// Stands in for both error streams while any thread collects.
class Tap : public std::streambuf {
 public:
  Tap() : file_(fopencookie(this, "w", {nullptr, write_from_c, nullptr, nullptr})) {
    if (file_ == nullptr) throw std::bad_alloc();
    setvbuf(file_, nullptr, _IONBF, 0);
    file_->_fileno = STDERR_FILENO;  // Other threads may ask for fileno(stderr) meanwhile.
  }

  void enter() {
    const std::scoped_lock lock(mutex_);
    if (users_++ > 0) return;
    real_file_ = stderr;
    real_buffer_ = std::cerr.rdbuf();
    stderr = file_;
    std::cerr.rdbuf(this);
  }

  void leave() {
    const std::scoped_lock lock(mutex_);
    if (--users_ > 0) return;
    stderr = real_file_;
    std::cerr.rdbuf(real_buffer_);
  }

 protected:
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    std::streambuf* real = real_buffer_;
    return collect(data, size) || real == nullptr ? size : real->sputn(data, size);
  }

  int_type overflow(int_type letter) override {
    const char byte = traits_type::to_char_type(letter);
    return letter == EOF || xsputn(&byte, 1) == 1 ? 0 : EOF;
  }

 private:
  static ssize_t write_from_c(void* self, const char* data, size_t size) {
    FILE* real = static_cast<Tap*>(self)->real_file_;
    return static_cast<ssize_t>(collect(data, size) ? size : fwrite(data, 1, size, real));
  }

  FILE* file_;
  std::atomic<FILE*> real_file_ = nullptr;
  std::atomic<std::streambuf*> real_buffer_ = nullptr;
  std::mutex mutex_;
  int users_ = 0;
};

Tap& tap() {
  static Tap* const one = new Tap;  // Never destroyed: a thread may still decode at exit.
  return *one;
}

}  // namespace

CodecMessages::CodecMessages() {
  tap().enter();
  collected = &printed_;
}

CodecMessages::~CodecMessages() {
  collected = nullptr;
  tap().leave();
}

}  // namespace kindling
