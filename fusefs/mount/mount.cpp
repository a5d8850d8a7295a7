#include "fusefs/mount/mount.h"

#include <poll.h>

#include <array>

#include "cache/base/log.h"
#include "cache/base/text.h"
#include "fusefs/mount/fuse_kernel.h"
#include "fusefs/mount/fuse_session.h"
#include "fusefs/mount/guard.h"
#include "fusefs/mount/mountpoint.h"
#include "fusefs/supervisor/resumer.h"

namespace ixfs {
namespace {

constexpr std::size_t kMaxNoteBytes = 16 << 20;

// On a full disk it does without.
Writers::Note open_note(Disk& disk, const std::string& name) {
  const Result<FileRef> file = disk.open(name, Disk::Open::or_create);
  if (!file) return {};
  std::string saved(std::min<std::size_t>(kMaxNoteBytes, (*file)->stat().value_or(File::Stat{}).size), '\0');
  saved.resize((*file)->read(0, saved).value_or(0));
  return {saved, [file = *file](const std::string& text) { std::ignore = file->write(0, text); }};
}

class FuseMount final : public Mount {
 public:
  FuseMount(Node& node, RoleManager& role_manager, Refusals& refusals, const Options& options,
            SupervisorLink* supervisor)
      : store_(node.store()),
        supervisor_(supervisor),
        tables_(store_.names().root(), supervisor != nullptr ? supervisor->first_id() : 0),
        kernel_(tables_.nodes, workers_),
        filesystem_(store_, processes_, kernel_, node.in_sync(), refusals, options.local_writes),
        housekeeper_(node, options.scrub_bytes_per_second),
        restores_(filesystem_, node, options.backup),
        restarts_(supervisor),
        control_(filesystem_, node, role_manager, housekeeper_, restores_, restarts_),
        adapter_{filesystem_, control_, housekeeper_, tables_, options.passthrough} {}
  FuseMount(const FuseMount&) = delete;
  FuseMount& operator=(const FuseMount&) = delete;

  ~FuseMount() override {
    housekeeper_.stop();
    {
      const StoreLock lock = store_.lock();
      store_.cache().readers().stop();
    }
    kernel_.stop();
    workers_.stop();
    restores_.stop();
    {
      const StoreLock lock = store_.lock();
      filesystem_.writers.all_answered();
    }
    filesystem_.locks.cancel_all();
    control_.cancel_all();
  }

  Status mount(const Options& options, bool has_peers) {
    std::optional<Inheritance> inherited;
    if (supervisor_ != nullptr && supervisor_->resumes())
      inherited.emplace(std::move(supervisor_->start().entries), store_.role());
    TRY(session_.open(options, has_peers, adapter_,
                      inherited ? std::move(supervisor_->start().device) : Descriptor()));
    const std::string greeting =
        workers_.greet(session_.get(), inherited ? inherited->one(SharedLog::Kind::greeting) : "");
    if (greeting.empty())
      return fail(EIO, "cannot mount {}: the kernel did not agree to it",
                  printable(options.mountpoint.native()));
    device_ = device_of(options.mountpoint);
    if (supervisor_ == nullptr) guard_.emplace(device_);
    const Result<ObjectRef> probe = adapter_.passthrough ? store_.objects().create() : fail(ENOTSUP);
    const Result<FileRef> file = probe ? (*probe)->file() : fail(ENOTSUP);
    kernel_.start(session_.get(), file ? file->get() : nullptr);

    if (supervisor_ != nullptr) begin_recording(greeting, !inherited);
    if (inherited)
      filter_->take_over(*inherited,
                         resume(*inherited, supervisor_->log(), filesystem_, tables_, *recorder_));
    resume_writers(inherited.has_value());
    workers_.start([this](RequestBuffer& request) {
      filter_ ? filter_->process(request) : fuse_session_process_buf(session_.get(), &request);
    });
    housekeeper_.start(
        [this] {
          const Instant due = filesystem_.tick();
          control_.tick();
          return due;
        },
        [this] { return filesystem_.put_some_to_sleep(); });
    session_.note_serving(device_);
    return inherited ? Status() : FuseSession::restrict_mount(options);
  }

  void run_until(int descriptor) override {
    std::array events{pollfd{descriptor, POLLIN, 0}, pollfd{workers_.stopping_descriptor(), POLLIN, 0},
                      pollfd{supervisor_ != nullptr ? supervisor_->channel().descriptor() : -1, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(::poll(events.data(), events.size(), -1)) > 0 && events[0].revents == 0 &&
           events[1].revents == 0) {
      if (!obey_supervisor()) events[2].fd = -1;
    }
  }

  [[nodiscard]] bool has_passthrough() const override { return kernel_.has_passthrough(); }

 private:
  void begin_recording(const std::string& greeting, bool is_first) {
    SharedLog& log = supervisor_->log();
    adapter_.recorder = &recorder_.emplace(log, filesystem_, tables_);
    adapter_.filter = &filter_.emplace(session_.get(), log, store_, tables_.nodes);
    const bool resends = RequestFilter::kernel_resends(greeting);
    const StoreLock lock = store_.lock();
    filesystem_.handles.count_from(supervisor_->first_id());
    if (!resends) restarts_.rule_out("a restart needs Linux 6.9");
    if (!is_first) return;
    store_.names().announce();
    log.put(SharedLog::Kind::greeting, 0, greeting);
    supervisor_->channel().send({"mounted", resends ? "resends" : ""}, fuse_session_fd(session_.get()));
  }

  // The writers of an earlier mount are in the store's file, and those of this one in the supervisor's log.
  void resume_writers(bool same_mount) {
    Writers::Note sessions = open_note(store_.disk(), "writers");
    if (same_mount) sessions.saved.clear();
    if (recorder_) {
      sessions.save = [this, to_file = sessions.save](const std::string& text) WITH_STORE_MUTEX {
        if (to_file) to_file(text);
        recorder_->note_writers();
      };
    }
    const StoreLock lock = store_.lock();
    filesystem_.writers.resume(device_, sessions, open_note(store_.disk(), "suspects"));
  }

  // False once the supervisor has gone.
  bool obey_supervisor() {
    const std::optional<Channel::Message> message = supervisor_->channel().receive();
    if (message && message->word(0) == "hand-over") {
      if (const Status ready = check_before_handing_over(); !ready) {
        supervisor_->channel().send({"refused", ready.error().text()});
        return true;
      }
      hand_over();
    }
    if (!message) guard_.emplace(device_);
    const std::string cause = message ? message->word(1) : "its supervisor has gone";
    log::warning("the daemon {} be restarted, since {}", message ? "could not" : "can no longer", cause);
    const StoreLock lock = store_.lock();
    message ? restarts_.refuse(cause) : restarts_.rule_out(cause);
    store_.names().announce();
    return message.has_value();
  }

  // This checkpoint also leaves little for the one that is made while calls wait.
  Status check_before_handing_over() {
    TRY(store_.committer().checkpoint());
    const StoreLock lock = store_.lock();
    if (!supervisor_->log().whole()) return fail(ENOMEM, "it has too much to hand over");
    if (!store_.committer().problems().empty()) return fail(EIO, "some files cannot be saved");
    if (!restores_.outcome() || housekeeper_.scrubs_done() < housekeeper_.scrubs_requested())
      return fail(EBUSY, "a restore or a scrub is under way");
    if (store_.cache().readers().any_waits()) return fail(EBUSY, "a reader waits for an index to be fetched");
    return {};
  }

  // The requests that are parked stay unanswered, and the kernel sends them to the successor. If the last
  // changes cannot be saved, that takes over as after a crash.
  [[noreturn]] void hand_over() {
    log::info("handing over to the next daemon");
    workers_.stop();
    {
      // A successor of release 0.4.0 would record a database's open transaction without them.
      const StoreLock lock = store_.lock();
      store_.committer().record_journals([](const Inode&) { return true; });
    }
    const Status saved = store_.committer().checkpoint();
    const CatalogLock writing = store_.catalog_writer().lock();
    const StoreLock lock = store_.lock();
    if (saved) {
      filesystem_.writers.all_answered();
      recorder_->say_farewell(kernel_.is_behind());
    }
    log::finish();
    supervisor_->channel().send({saved ? "handed-over" : "failed", saved ? "" : saved.error().text()});
    std::_Exit(saved ? 0 : 1);
  }

  Store& store_;
  SupervisorLink* const supervisor_;
  SystemProcesses processes_;
  KernelTables tables_;
  Workers workers_;
  FuseKernel kernel_;
  Filesystem filesystem_;
  Housekeeper housekeeper_;
  Restores restores_;
  Restarts restarts_;
  Control control_;
  Adapter adapter_;
  std::optional<Recorder> recorder_;
  std::optional<RequestFilter> filter_;
  std::optional<Guard> guard_;
  FuseSession session_;
  dev_t device_ = 0;
};

}  // namespace

Result<std::unique_ptr<Mount>> Mount::start(Node& node, RoleManager& role_manager, Refusals& refusals,
                                            const Options& options, SupervisorLink* supervisor) {
  auto mount = std::make_unique<FuseMount>(node, role_manager, refusals, options, supervisor);
  const ClusterView::State role = node.cluster_view().state();
  // A restart may give a supervised node peers, and cannot change the mount's flags.
  TRY(mount->mount(options, supervisor != nullptr || role.elects || !role.address.empty() ||
                                !role.persisted.source.empty()));
  return std::unique_ptr<Mount>(std::move(mount));
}

}  // namespace ixfs
