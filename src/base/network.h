#pragma once

// TCP sockets and addresses. An address is numeric, for IPv4 or IPv6.

#include <optional>
#include <span>
#include <string>

#include "base/descriptor.h"

namespace emmex {

struct Endpoint {
  std::string address;
  int port = 0;
};

std::string host_name();
/// These prefer IPv4, and throw if there is no address.
std::string address_of_host(const std::string& host);
std::string address_of_interface(const std::string& interface);
/// This machine's address on the route to a host. Nothing is sent.
std::string address_towards(const std::string& host);
bool is_loopback(const std::string& address);
bool is_own_address(const std::string& address);

/// Port 0 takes a free one.
Descriptor listen_on(const Endpoint& endpoint);
/// Not open if nobody is waiting.
Descriptor accept_from(const Descriptor& listener);
Descriptor connect_to(const Endpoint& endpoint, Seconds limit);
Endpoint own_end(const Descriptor& socket);

/// Has the kernel fail another library's socket, which is known by its own `sockaddr`, when the
/// other machine has not answered for that long. It also won't outlive an exec.
void watch_socket_at(std::span<const std::byte> own_address, Seconds limit);

/// 128 bits from the system's secure generator, in hexadecimal.
std::string random_secret();

}  // namespace emmex
