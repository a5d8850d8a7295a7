// A draft is one object, with each byte at its own offset. It is published as it is, unless the kernel could
// still write to it, or hashing and sending its holes would cost far more than its bytes. Then a copy is.
#pragma once

#include "cache/objects/content.h"
#include "cache/objects/version.h"

namespace ixfs {

// Whether holes make up more than 64 MiB of the draft, and more than half. Quick.
bool mostly_holes(const Version& draft);
// For either of the two reasons.
bool needs_copy(const Content& content);

// The same bytes in new objects, which hold no large hole.
Result<Version> copy_of_draft(
    ObjectStore& objects, const Version& draft, const std::function<void()>& on_progress = [] {});

}  // namespace ixfs
