// A real node on a disk in memory, with one connection whose other end a script plays. One thread.
#pragma once

#include "replication/node.h"
#include "replication/protocol/messages.h"
#include "script.pb.h"
#include "support/client.h"

namespace ixfs::test {

class Stage {
 public:
  explicit Stage(Role role, const MemoryDisk::Image& image = {});

  void play(const fuzz::Step& step);
  // What the node has said since it was last asked.
  std::vector<wire::Message> take_said() { return std::exchange(said_, {}); }
  // Lets it say what it will.
  void listen();
  void close();

  Host host;

 private:
  void connect();
  void say(const std::string& message);
  void tick();
  void supply();
  [[nodiscard]] std::string with_true_checksums(const std::string& bytes) const;

  std::optional<Node> node_;
  std::unique_ptr<Session> session_;
  std::vector<wire::Message> said_;
  std::vector<wire::Want::Range> wanted_;
  std::map<ObjectId, std::string> objects_;
};

}  // namespace ixfs::test
