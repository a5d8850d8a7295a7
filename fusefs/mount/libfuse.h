// libfuse's low-level API, at the one version of it that 3.14 and 3.17 both offer.
#pragma once

#define FUSE_USE_VERSION 314
#include <fuse_lowlevel.h>
