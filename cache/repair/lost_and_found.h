// Gives a place, in a survey, to what a damaged catalog has left without one. Not thread-safe.
#pragma once

#include "cache/repair/survey.h"

namespace ixfs {

class LostAndFound {
 public:
  static constexpr const char* kName = "lost+found";

  // The folders and files that it makes get the owner and times of `model`.
  LostAndFound(Survey& survey, const Attributes& model);

  // Makes the records one tree again. A folder whose own record is lost becomes lost+found/folder-NUMBER.
  // Returns how many folders were placed so.
  std::size_t reattach();
  // Adds a file: to the volume, or if the catalog is whole, to a pin, which changes no history.
  void add_file(const std::string& name, Version version);

  // From the root. Empty until something has been placed.
  [[nodiscard]] const std::string& path() const { return path_; }
  // The records that it has made.
  [[nodiscard]] const Changes& made() const { return made_; }

 private:
  InodeNumber home();
  InodeNumber next_number();
  // Under the record's name, or one like it that is free. Returns the name.
  std::string put(Record record);
  [[nodiscard]] Record folder(Key key, InodeNumber number) const;
  void drop_impossible();

  Survey& survey_;
  const Attributes model_;
  InodeNumber last_local_number_;
  InodeNumber home_ = InodeNumber::none;
  std::string path_;
  Changes made_;
};

}  // namespace ixfs
