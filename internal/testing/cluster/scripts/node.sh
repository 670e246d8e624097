# Part of test-cluster: a node, with containerd, a kubelet and kube-proxy in namespaces of its own.

start_node() { # NODE
	local n=$1 path
	mkdir -p "node$n"
	rm -f "node$n/started"
	ip link del "v$n" 2>/dev/null || true
	(
		for path in /sys/fs/cgroup/*; do join_cgroup "$path/node$n"; done
		isolated bash "$self" _node "$n"
	) </dev/null >>"node$n/node.log" 2>&1 &
	await 30 first_process $!
	first_process $! >"node$n/pid"
	ip link add "v$n" type veth peer name eth0 address "02:77:00:00:00:1$n" netns "$(<"node$n/pid")"
	ip link set "v$n" master br0 up
	ip route replace "10.78.$n.0/24" via "10.77.0.1$n"
}

node() { # NODE
	local n=$1 other=$((3 - $1)) image
	cd "node$n"
	hostname "node$n"
	mkdir -p lib log cni sysctl bin
	mount_own_cgroups
	mount -t tmpfs tmpfs /run
	mount --bind lib /var/lib
	mount --bind log /var/log
	mount --make-rshared / # unshare has made it private, so nothing reaches the host
	await 30 ip link show eth0
	ip link set lo up
	ip addr add "10.77.0.1$n/24" dev eth0
	ip link set eth0 up
	ip route add "10.78.$other.0/24" via "10.77.0.1$other"
	write_node_settings "$n"
	containerd --config containerd.toml >>containerd.log 2>&1 &
	await 60 ctr version
	if [ ! -e imported ]; then
		for image in pause base; do pack_image "$dir/$image" | ctr -n k8s.io images import -; done
		touch imported
	fi
	unshare --mount --propagation unchanged bash "$self" _kubelet "$n" >>kubelet.log 2>&1 &
	PATH=$PWD/bin:$PATH kube-proxy --config proxy.yaml >>proxy.log 2>&1 &
	touch started
	reap
}

kubelet() { # NODE
	local setting name
	# Only the kubelet sees these copies. With protectKernelDefaults it reads them, and would exit rather than write one.
	mount --make-rprivate /proc
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		name=${setting%=*}
		echo "${setting#*=}" >"sysctl/${name##*/}"
		mount --bind "sysctl/${name##*/}" "/proc/sys/$name"
	done
	exec kubelet --config kubelet.yaml --kubeconfig "$dir/node$1.conf" --hostname-override "node$1" --node-ip "10.77.0.1$1"
}

# Where root lacks CAP_SYS_RESOURCE, nothing may ask for a lower OOM score or for more open files.
write_node_settings() { # NODE
	local triplet
	triplet=$(uname -m)-linux-gnu
	cat >cni/10-pods.conflist <<-EOF
		{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
		"ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "subnet": "10.78.$1.0/24",
		"routes": [{"dst": "10.76.0.0/14"}]}}]}
	EOF
	cat >containerd.toml <<-EOF
		version = 2
		imports = []
		disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
		  "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.zfs", "io.containerd.snapshotter.v1.devmapper"]
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost/pause:1"
		restrict_oom_score_adj = true
		disable_apparmor = true
		[plugins."io.containerd.grpc.v1.cri".cni]
		bin_dir = "$runtime/usr/lib/cni"
		conf_dir = "$PWD/cni"
	EOF
	cat >kubelet.yaml <<-EOF
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
		address: 10.77.0.1$1
		authentication: {anonymous: {enabled: false}, x509: {clientCAFile: $dir/ca.crt}}
		cgroupDriver: cgroupfs
		failCgroupV1: false
		failSwapOn: false
		protectKernelDefaults: true
		makeIPTablesUtilChains: false
		oomScoreAdj: 0
		maxOpenFiles: $(ulimit -Hn)
		resolvConf: ""
		volumePluginDir: /run/flex
		enforceNodeAllocatable: []
		imageGCHighThresholdPercent: 100
		evictionHard: {memory.available: "0%", nodefs.available: "0%", nodefs.inodesFree: "0%", imagefs.available: "0%"}
	EOF
	# The zeros keep kube-proxy from tuning connection tracking, whose table the host shares.
	cat >proxy.yaml <<-EOF
		apiVersion: kubeproxy.config.k8s.io/v1alpha1
		kind: KubeProxyConfiguration
		mode: nftables
		hostnameOverride: node$1
		clientConnection: {kubeconfig: $dir/admin.conf}
		clusterCIDR: 10.78.0.0/16
		oomScoreAdj: 0
		conntrack: {maxPerCore: 0, min: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
	EOF
	cat >bin/nft <<-EOF
		#!/bin/sh
		LD_LIBRARY_PATH=$runtime/usr/lib/$triplet:$runtime/lib/$triplet exec $runtime/usr/sbin/nft "\$@"
	EOF
	chmod +x bin/nft
}
