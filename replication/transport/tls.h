// TLS 1.3 in which both ends prove that they hold a cluster key, and an (EC)DHE exchange keeps past traffic
// secret. There are no certificates, tickets or early data. It turns bytes into bytes, and has no socket.
#pragma once

#include <openssl/bio.h>

#include <memory>
#include <span>

#include "replication/transport/keys.h"

namespace ixfs {

// Whether a stream that begins so can be TLS. No greeting or refusal in the clear does.
bool may_be_tls(std::string_view first_bytes);

// What a node's connections share. Any thread.
class TlsContext {
 public:
  static Result<std::unique_ptr<TlsContext>> open(const std::filesystem::path& key_file);

 private:
  friend class Tls;

  std::unique_ptr<Keyring> keyring_;
  std::shared_ptr<BIO_METHOD> pipe_;
  std::shared_ptr<SSL_CTX> settings_;
};

// One end of one connection. One thread at a time. After a failure, only `take_output` is of use.
class Tls {
 public:
  enum class Side : std::uint8_t { client, server };

  // AES-GCM is safe for some millions of records under one traffic key, and OpenSSL does not count them.
  static constexpr std::uint64_t kRecordsPerTrafficKey = 1 << 16;

  Tls(TlsContext& context, Side side);
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;

  // Lends it bytes from the peer, until `shake_hands` returns false or `decrypt` returns 0.
  void give_input(std::string_view bytes) { input_ = bytes; }
  // Replaces `bytes` with all that is waiting to go to the peer.
  void take_output(std::string& bytes);

  // True once it is complete; false if it needs more input.
  Result<bool> shake_hands();
  Result<std::size_t> decrypt(std::span<char> into);
  Status encrypt(std::string_view bytes);

  // Fails if this connection's key has left the key file, which it reads at most once a second.
  Status check_key();

 private:
  friend class TlsContext;
  struct Callbacks;

  Error explain();

  Keyring& keyring_;
  std::shared_ptr<SSL> ssl_;
  std::string_view input_;
  std::string output_;
  std::uint64_t records_ = 0;

  std::optional<ClusterKey> key_;
  std::string identity_;  // As the client offers it.
  bool got_certificate_ = false;
};

}  // namespace ixfs
