// Where an inode stands, in five matters that are independent of each other. Each is an enum that only the
// transitions below can move. Guarded by the store's mutex.
#pragma once

#include <cstdint>

#include "cache/base/ids.h"

namespace ixfs {

// While a database is in a transaction, its changes do not travel.
enum class Transaction : std::uint8_t {
  journalled,    // It lasts until its journal is ended, even if its writer dies first.
  unjournalled,  // It lasts until the database is synced or unlocked.
};

class InodeState {
 public:
  // Of an inode that is made from a record, which is on disk already.
  static InodeState of_record(bool database) {
    InodeState state;
    state.note_synced();
    state.set_database(database);
    return state;
  }

  // Of a second inode with the same bytes.
  [[nodiscard]] InodeState of_copy() const {
    InodeState copy;
    if (synced()) copy.note_synced();
    if (immutable()) copy.finalise();
    return copy;
  }

  // What checkpoints do with its changes; see Saving.
  [[nodiscard]] bool transient() const { return saving_ == Saving::transient || ephemeral(); }
  [[nodiscard]] bool ephemeral() const { return saving_ == Saving::ephemeral; }
  [[nodiscard]] bool deferred() const { return saving_ == Saving::deferred; }
  [[nodiscard]] bool immutable() const { return saving_ == Saving::immutable; }
  void begin_transient() { saving_ = Saving::transient; }
  void begin_ephemeral() { saving_ = Saving::ephemeral; }
  void note_written(bool defer) {
    if (!transient()) saving_ = defer ? Saving::deferred : Saving::prompt;
  }
  void finalise() { saving_ = Saving::immutable; }
  // These three return whether the state was the one that they end.
  bool end_transient() { return end(Saving::transient); }
  bool end_ephemeral() { return end(Saving::ephemeral); }
  bool end_deferral() { return end(Saving::deferred); }

  // How far it has been written; see Progress.
  [[nodiscard]] bool synced() const { return progress_ == Progress::synced; }
  [[nodiscard]] bool finished() const { return progress_ != Progress::creating; }
  void begin_creating() { progress_ = Progress::creating; }
  void end_creating() {
    if (!synced()) progress_ = Progress::closed;
  }
  void note_synced() { progress_ = Progress::synced; }

  // Which commits are known to use it; see Use.
  [[nodiscard]] bool in_next_commit() const { return use_ == Use::next || use_ == Use::last_and_next; }
  [[nodiscard]] bool in_last_commit() const { return use_ == Use::last || use_ == Use::last_and_next; }
  void join_next_commit() { use_ = in_last_commit() ? Use::last_and_next : Use::next; }
  void leave_next_commit() { use_ = in_last_commit() ? Use::last : Use::unknown; }
  // The next commit has been made. `certain` says that an fsync is proof that the commit uses this file.
  void note_commit(bool certain) { use_ = certain && in_next_commit() ? Use::last : Use::unknown; }

  // How callers may still reach it; see Reach.
  [[nodiscard]] bool retired() const { return reach_ == Reach::retired; }
  [[nodiscard]] bool superseded() const { return reach_ == Reach::superseded; }
  void retire() { reach_ = Reach::retired; }
  void supersede() { reach_ = Reach::superseded; }

  // Whether it is a SQLite database, and in a transaction.
  [[nodiscard]] bool database() const { return sqlite_ != Sqlite::no_database; }
  [[nodiscard]] bool in_transaction() const { return database() && sqlite_ != Sqlite::idle; }
  [[nodiscard]] bool in_transaction(Transaction kind) const { return sqlite_ == state_during(kind); }
  void set_database(bool is_one) {
    if (is_one != database()) sqlite_ = is_one ? Sqlite::idle : Sqlite::no_database;
  }
  void begin_transaction(Transaction kind) { sqlite_ = state_during(kind); }
  void end_transaction() {
    if (database()) sqlite_ = Sqlite::idle;
  }

  // The node has stopped being the primary, and forgets what only a primary knows.
  void step_down() {
    if (!transient()) saving_ = Saving::prompt;
    use_ = Use::unknown;
  }

  // Whether nothing is under way that needs its inode in memory.
  [[nodiscard]] bool at_rest() const {
    return !transient() && !deferred() && !in_next_commit() && reach_ == Reach::direct && !database();
  }

  // For a successor of the daemon, which may be of a later release. So the enums below may only grow at their
  // ends.
  [[nodiscard]] std::uint32_t pack() const {
    return raw(saving_) | raw(progress_) << 4U | raw(use_) << 8U | raw(reach_) << 12U | raw(sqlite_) << 16U;
  }
  static InodeState unpack(std::uint32_t packed) {
    const auto field = [&](unsigned shift) { return static_cast<std::uint8_t>(packed >> shift & 0xfU); };
    InodeState state;
    state.saving_ = Saving{field(0)};
    state.progress_ = Progress{field(4)};
    state.use_ = Use{field(8)};
    state.reach_ = Reach{field(12)};
    state.sqlite_ = Sqlite{field(16)};
    return state;
  }

 private:
  enum class Saving : std::uint8_t {
    prompt,     // The next checkpoint records them.
    transient,  // An unsynced write-once or scratch file, or a new journal. No checkpoint records it.
    ephemeral,  // The same, even if it is fsynced or renamed. It lasts only as long as the daemon and its
                // role.
    deferred,   // A table with changes that wait until it is fsynced or committed.
    immutable,  // A published write-once file, which takes no changes.
  };
  enum class Progress : std::uint8_t {
    creating,  // The handle that created it is still open, so it may be half-written.
    closed,
    synced,  // It was fsynced at some time.
  };
  // A writer's fsync shows that its next commit will use the file.
  enum class Use : std::uint8_t { unknown, next, last, last_and_next };
  enum class Reach : std::uint8_t {
    direct,      // By its names, if it has any, and by its open handles.
    retired,     // Also by a retired name.
    superseded,  // Its name has gone without the kernel's knowledge, so a call by that name gets ESTALE.
  };
  enum class Sqlite : std::uint8_t { no_database, idle, journalled, unjournalled };

  static constexpr Sqlite state_during(Transaction kind) {
    return kind == Transaction::journalled ? Sqlite::journalled : Sqlite::unjournalled;
  }

  bool end(Saving state) {
    if (saving_ != state) return false;
    saving_ = Saving::prompt;
    return true;
  }

  // Packed, since a file that is asleep keeps them.
  Saving saving_ : 3 = Saving::prompt;
  Progress progress_ : 2 = Progress::closed;
  Use use_ : 2 = Use::unknown;
  Reach reach_ : 2 = Reach::direct;
  Sqlite sqlite_ : 2 = Sqlite::no_database;
};

}  // namespace ixfs
