#include "support/memory_disk.h"

namespace ixfs::test {
namespace {

using Entries = MemoryDisk::Entries;

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

bool has_folder(const Entries& entries, const std::string& path) {
  return path == "." || entries.contains(path);
}

std::uint64_t bytes_in(const Entries& entries) {
  std::uint64_t total = 0;
  for (const auto& [path, bytes] : entries) total += bytes ? bytes->cached().size() : 0;
  return total;
}

MemoryDisk::Image copy_of(MemoryDisk::Image image) {
  std::map<std::shared_ptr<CachedBytes>, std::shared_ptr<CachedBytes>> copies;
  for (Entries* entries : {&image.cached, &image.durable}) {
    for (auto& [path, bytes] : *entries) {
      auto& copy = copies[bytes];
      if (bytes && !copy) copy = std::make_shared<CachedBytes>(*bytes);
      bytes = copy;
    }
  }
  return image;
}

// Each unsynced creation or removal of a name may or may not have happened.
Entries torn_entries(const MemoryDisk::Image& image, Dice& dice) {
  Entries entries = image.durable;
  std::erase_if(entries,
                [&](const auto& entry) { return !image.cached.contains(entry.first) && dice.one_in(2); });
  for (const auto& [path, bytes] : image.cached) {
    if (dice.one_in(2)) entries[path] = bytes;
  }
  return entries;
}

}  // namespace

class MemoryDisk::MemoryFile final : public File, public std::enable_shared_from_this<File> {
 public:
  MemoryFile(MemoryDisk& disk, std::string path, std::shared_ptr<CachedBytes> bytes)
      : disk_(disk), path_(std::move(path)), bytes_(std::move(bytes)) {
    ++disk_.open_files_;
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() override { --disk_.open_files_; }

  Result<std::size_t> read_some(std::uint64_t offset, std::span<char> into) override {
    TRY(disk_.begin(Op::read, path_));
    const std::scoped_lock lock(disk_.mutex_);
    const std::string& bytes = bytes_->cached();
    return bytes.copy(into.data(), into.size(), std::min(offset, bytes.size()));
  }

  Result<std::size_t> write_some(std::uint64_t offset, std::string_view bytes) override {
    if (TRY(disk_.begin(Op::write, path_))) bytes.remove_suffix(bytes.size() / 2);
    const std::scoped_lock lock(disk_.mutex_);
    if (const std::size_t size = bytes_->cached().size(); offset + bytes.size() > size) {
      const std::uint64_t limit = size + disk_.free_bytes();
      if (offset >= limit) return fail(ENOSPC);
      bytes = bytes.substr(0, limit - offset);
    }
    bytes_->write(offset, bytes);
    return bytes.size();
  }

  Status truncate(std::uint64_t size) override {
    TRY(disk_.begin(Op::truncate, path_));
    const std::scoped_lock lock(disk_.mutex_);
    if (size > bytes_->cached().size() + disk_.free_bytes()) return fail(ENOSPC);
    bytes_->truncate(size);
    return {};
  }

  Status sync() override {
    const Result<bool> begun = disk_.begin(Op::sync, path_);
    const std::scoped_lock lock(disk_.mutex_);
    if (!begun) {
      bytes_->fail_sync();
      return Failure(begun.error());
    }
    bytes_->sync();
    return {};
  }

  // A write does not move the time: a real one is too coarse to be relied on either.
  Result<Stat> stat() override {
    TRY(disk_.begin(Op::stat, path_));
    const std::scoped_lock lock(disk_.mutex_);
    return Stat{bytes_->cached().size(), disk_.modified_};
  }

  // The zeros at its end pass for a hole.
  Result<Runs> data_runs(std::uint64_t length) override {
    return Runs{{0, std::min(length, allocated_bytes())}};
  }
  std::uint64_t allocated_bytes() override {
    const std::scoped_lock lock(disk_.mutex_);
    return bytes_->cached().find_last_not_of('\0') + 1;
  }

 private:
  MemoryDisk& disk_;
  std::string path_;
  std::shared_ptr<CachedBytes> bytes_;
};

Result<bool> MemoryDisk::begin(Op op, const std::string& path) {
  ++calls_;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Hook> hook = hook_;
  lock.unlock();
  const Fault fault = hook ? (*hook)({op, path}) : Fault::none;
  if (fault == Fault::none || fault == Fault::short_write) return fault == Fault::short_write;
  return fail(static_cast<int>(fault), "an injected fault at {}", path);
}

Result<FileRef> MemoryDisk::open(const std::string& path, Open how) {
  TRY(begin(Op::open, path));
  const std::scoped_lock lock(mutex_);
  if (!image_.cached.contains(path)) {
    if (how == Open::existing || !has_folder(image_.cached, folder_of(path))) return fail(ENOENT);
    image_.cached[path] = std::make_shared<CachedBytes>();
  }
  if (!image_.cached[path]) return fail(EISDIR);
  return FileRef(std::make_shared<MemoryFile>(*this, path, image_.cached[path]));
}

Status MemoryDisk::remove(const std::string& path) {
  TRY(begin(Op::remove, path));
  const std::scoped_lock lock(mutex_);
  image_.cached.erase(path);
  return {};
}

Status MemoryDisk::make_folder(const std::string& path) {
  TRY(begin(Op::make_folder, path));
  const std::scoped_lock lock(mutex_);
  image_.cached.try_emplace(path);
  return {};
}

Status MemoryDisk::sync_folder(const std::string& path) {
  TRY(begin(Op::sync_folder, path));
  const std::scoped_lock lock(mutex_);
  if (!has_folder(image_.cached, path)) return fail(ENOENT);
  const auto inside = [&](const auto& entry) { return folder_of(entry.first) == path; };
  std::erase_if(image_.durable, inside);
  std::ranges::copy_if(image_.cached, std::inserter(image_.durable, image_.durable.end()), inside);
  return {};
}

Status MemoryDisk::visit_names(const std::string& path, const NameVisitor& visit) {
  TRY(begin(Op::list, path));
  const std::scoped_lock lock(mutex_);
  if (!has_folder(image_.cached, path)) return fail(ENOENT);
  for (const auto& [entry, bytes] : image_.cached) {
    if (folder_of(entry) == path && !visit(entry.substr(entry.rfind('/') + 1))) break;
  }
  return {};
}

Result<struct statvfs> MemoryDisk::space() {
  TRY(begin(Op::space, "."));
  const std::scoped_lock lock(mutex_);
  struct statvfs space{};
  space.f_bsize = space.f_frsize = CachedBytes::kSectorBytes;
  space.f_blocks = capacity_ / space.f_frsize;
  space.f_bfree = space.f_bavail = free_bytes() / space.f_frsize;
  return space;
}

void MemoryDisk::set_hook(Hook hook) {
  const std::scoped_lock lock(mutex_);
  hook_ = hook ? std::make_shared<const Hook>(std::move(hook)) : nullptr;
}

void MemoryDisk::fail_next(Op op, std::string path_start, Fault fault) {
  auto spent = std::make_shared<std::atomic<bool>>(false);
  set_hook([op, fault, spent, start = std::move(path_start)](const DiskCall& call) {
    return call.is(op, start) && !spent->exchange(true) ? fault : Fault::none;
  });
}

void MemoryDisk::move_times() {
  const std::scoped_lock lock(mutex_);
  modified_ += std::chrono::seconds(1);
}

void MemoryDisk::set_capacity(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  capacity_ = bytes;
}

std::uint64_t MemoryDisk::used_bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_in(image_.cached);
}

std::uint64_t MemoryDisk::free_bytes() const {
  return capacity_ - std::min(capacity_, bytes_in(image_.cached));
}

MemoryDisk::Image MemoryDisk::after_kill() const {
  const std::scoped_lock lock(mutex_);
  return copy_of(image_);
}

MemoryDisk::Image MemoryDisk::after_power_cut(std::optional<std::uint64_t> seed) const {
  const std::scoped_lock lock(mutex_);
  Dice dice(seed.value_or(0));
  Entries left;
  for (const auto& [path, bytes] : seed ? torn_entries(image_, dice) : image_.durable) {
    if (!has_folder(left, folder_of(path))) continue;
    left[path] = bytes ? std::make_shared<CachedBytes>(seed ? bytes->torn(dice) : bytes->durable()) : nullptr;
  }
  return {left, left};
}

void MemoryDisk::restore(const Image& image) {
  const std::scoped_lock lock(mutex_);
  image_ = copy_of(image);
}

std::vector<std::string> MemoryDisk::files_in(const std::string& folder) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> paths;
  for (const auto& [path, bytes] : image_.cached) {
    if (bytes && folder_of(path) == folder) paths.push_back(path);
  }
  return paths;
}

std::string MemoryDisk::bytes_of(const std::string& path) const {
  const std::scoped_lock lock(mutex_);
  return image_.cached.at(path)->cached();
}

void MemoryDisk::replace(const std::string& path, const std::string& bytes) {
  const std::scoped_lock lock(mutex_);
  *image_.cached.at(path) = CachedBytes(bytes);
}

void MemoryDisk::flip(const std::string& path, std::size_t offset) {
  std::string bytes = bytes_of(path);
  bytes.at(offset) ^= 1;
  replace(path, bytes);
}

void MemoryDisk::lose(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  image_.cached.erase(path);
  image_.durable.erase(path);
}

}  // namespace ixfs::test
