#include "base/network.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>

#include "base/error.h"

namespace emmex {
namespace {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
};

SocketAddress resolved(const std::string& host, int port = 0) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list))
    fail("the host '{}' has no address: {}", host, gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, freeaddrinfo);
  const addrinfo* chosen = list;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = list;
  SocketAddress address = {.size = chosen->ai_addrlen};
  std::memcpy(&address.storage, chosen->ai_addr, address.size);
  return address;
}

Endpoint endpoint_of(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  if (const int code = getnameinfo(address, size, host.data(), host.size(), port.data(),
                                   port.size(), NI_NUMERICHOST | NI_NUMERICSERV)) {
    fail("a socket's address can't be read: {}", gai_strerror(code));
  }
  return {host.data(), std::stoi(port.data())};
}

Descriptor socket_for(const SocketAddress& address, int type = SOCK_STREAM) {
  Descriptor socket(::socket(address.storage.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket.is_open()) fail("no socket could be opened: {}", last_system_error());
  return socket;
}

void set_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof(value));
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "an unnamed host";
}

std::string address_of_host(const std::string& host) {
  return endpoint_of(resolved(host).get()).address;
}

std::string address_of_interface(const std::string& interface) {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) fail("the interfaces can't be listed: {}", last_system_error());
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, freeifaddrs);
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_name == interface && entry->ifa_addr && entry->ifa_addr->sa_family == family)
        return endpoint_of(entry->ifa_addr).address;
    }
  }
  fail("this machine has no interface '{}' with an address", interface);
}

std::string address_towards(const std::string& host) {
  SocketAddress address = resolved(host, 1);
  const Descriptor socket = socket_for(address, SOCK_DGRAM);
  if (::connect(socket.number(), address.get(), address.size) != 0)
    fail("there is no route to '{}': {}", host, last_system_error());
  return own_end(socket).address;
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

bool is_own_address(const std::string& address) {
  SocketAddress own = resolved(address);
  return ::bind(socket_for(own).number(), own.get(), own.size) == 0;
}

Descriptor listen_on(const Endpoint& endpoint) {
  SocketAddress address = resolved(endpoint.address, endpoint.port);
  Descriptor socket = socket_for(address);
  set_option(socket.number(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(socket.number(), address.get(), address.size) != 0 ||
      ::listen(socket.number(), SOMAXCONN) != 0) {
    fail("can't listen on port {} of {}: {}", endpoint.port, endpoint.address, last_system_error());
  }
  return socket;
}

Descriptor accept_from(const Descriptor& listener) {
  Descriptor socket(::accept4(listener.number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket.is_open()) set_option(socket.number(), IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

Descriptor connect_to(const Endpoint& endpoint, Seconds limit) {
  SocketAddress address = resolved(endpoint.address, endpoint.port);
  Descriptor socket = socket_for(address);
  const auto is_connected = [&] {
    return ::connect(socket.number(), address.get(), address.size) == 0 || errno == EISCONN;
  };
  if (!is_connected()) {
    if (errno != EINPROGRESS) fail("{}", last_system_error());
    wait_for_any({{socket.number(), true}}, limit);
    if (!is_connected()) fail("{}", errno == EALREADY ? "no answer" : last_system_error());
  }
  // With nobody on a port of this machine, the kernel may happen to join a socket to itself.
  if (const Endpoint own = own_end(socket);
      own.port == endpoint.port && own.address == endpoint.address) {
    fail("nobody listens there");
  }
  set_option(socket.number(), IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

Endpoint own_end(const Descriptor& socket) {
  SocketAddress address;
  if (getsockname(socket.number(), address.get(), &address.size) != 0)
    fail("a socket's address can't be read: {}", last_system_error());
  return endpoint_of(address.get());
}

void watch_socket_at(std::span<const std::byte> own_address, Seconds limit) {
  const int probe_seconds = std::clamp(static_cast<int>(limit.count() / 4), 1, 60);
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int socket = std::stoi(entry.path().filename().string());
    SocketAddress address;
    if (getsockname(socket, address.get(), &address.size) != 0 ||
        address.size > own_address.size() ||
        std::memcmp(&address.storage, own_address.data(), address.size) != 0) {
      continue;
    }
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, probe_seconds);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, probe_seconds);
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(limit.count() * 1000));
  }
}

std::string random_secret() {
  std::array<std::uint64_t, 2> words{};
  if (getrandom(words.data(), sizeof(words), 0) != sizeof(words))
    fail("the system gives no random bytes: {}", last_system_error());
  return text("{:016x}{:016x}", words[0], words[1]);
}

}  // namespace emmex
