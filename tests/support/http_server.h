// A web server on the loopback interface, for tests of downloads.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <kindling/config/descriptor.h>

#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "checks.h"

namespace kindling::testing {

class HttpServer {
 public:
  HttpServer() {
    sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_.get(), generic, size) != 0 || listen(socket_.get(), 8) != 0 ||
        getsockname(socket_.get(), generic, &size) != 0) {
      throw Error("cannot listen on the loopback interface");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::jthread([this] { run(); });
  }
  ~HttpServer() { shutdown(socket_.get(), SHUT_RDWR); }

  std::string url(const char* host = "127.0.0.1") const {
    return text("http://", host, ":", port_);
  }

  /// Announces `missing` bytes more than it sends.
  void serve(const std::string& path, const std::string& body, size_t missing = 0) {
    answer(path, text("200 OK\r\nContent-Length: ", body.size() + missing, "\r\n\r\n", body));
  }

  void redirect(const std::string& path, const std::string& target) {
    answer(path, text("302 Found\r\nLocation: ", target, "\r\n\r\n"));
  }

  /// Each request so far, with its headers.
  std::vector<std::string> requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  void answer(const std::string& path, std::string response) {
    const std::scoped_lock lock(mutex_);
    responses_[path] = std::move(response);
  }

  void run() {
    while (true) {
      const Descriptor client(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (client.get() < 0) return;
      std::string request;
      for (char letter = 0; !request.ends_with("\r\n\r\n") && read(client.get(), &letter, 1) > 0;) {
        request += letter;
      }
      const std::scoped_lock lock(mutex_);
      requests_.push_back(request);
      const auto found = responses_.find(request.substr(4, request.find(' ', 4) - 4));
      const std::string response =
          "HTTP/1.0 " + (found == responses_.end() ? "404 Not Found\r\n\r\n" : found->second);
      send(client.get(), response.data(), response.size(), MSG_NOSIGNAL);
    }
  }

  ScopedVariable no_proxy_{"no_proxy", "*"};
  Descriptor socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int port_ = 0;
  std::mutex mutex_;
  std::map<std::string, std::string> responses_;
  std::vector<std::string> requests_;
  std::jthread thread_;
};

}  // namespace kindling::testing
