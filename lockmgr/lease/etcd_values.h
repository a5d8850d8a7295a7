// What ixfs keeps in etcd: JSON that an operator can read with etcdctl. Readers ignore fields that they do
// not know, and refuse another format number.
#pragma once

#include "lockmgr/lease/lease.h"

namespace ixfs {

std::string node_id_text(NodeId id);

std::string to_etcd_value(const Candidate& candidate);
std::string to_etcd_value(const Term& term);

// These throw std::runtime_error, with a sentence that names the key.
Candidate read_candidate(std::string_view key, std::string_view value);
Term read_term(std::string_view key, std::string_view value);

}  // namespace ixfs
