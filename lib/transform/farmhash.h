/* FarmHash's Fingerprint64, which TensorFlow's to_hash_bucket_fast takes modulo its buckets. The
 * library has only a C++ header, so the function is declared here under its mangled name. */
#pragma once

#include "base/core.h"

uint64_t sf_farmhash(const char *text, size_t bytes) __asm__("_ZN4util13Fingerprint64EPKcm");
