network.host: 127.0.0.1
discovery.type: single-node
# A test machine's disk may be nearly full.
cluster.routing.allocation.disk.threshold_enabled: false
