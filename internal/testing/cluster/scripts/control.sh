# Part of test-cluster: the control plane. Nodes are 10.77.0.11 and .12, their pods 10.78.NODE.0/24, and Services
# 10.79.0.0/24.

make_certificates() {
	local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2) name
	issue() { # NAME SUBJECT OPTION...
		openssl req -x509 "${key[@]}" -CA ca.crt -CAkey ca.key -subj "$2" -keyout "$1.key" -out "$1.crt" \
			-addext basicConstraints=CA:FALSE "${@:3}"
	}
	openssl req -x509 "${key[@]}" -subj /CN=ca -keyout ca.key -out ca.crt
	openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
	issue api /CN=api -addext "subjectAltName=IP:$api,IP:10.79.0.1"
	issue admin /O=system:masters/CN=admin
	issue guest /CN=guest # has no rights until a test grants some
	for name in node1 node2; do issue $name /O=system:nodes/CN=system:node:$name; done
	for name in admin guest node1 node2; do
		cat >$name.conf <<-EOF
			{"apiVersion": "v1", "kind": "Config", "current-context": "test",
			"clusters": [{"name": "c", "cluster": {"server": "https://$api:6443", "certificate-authority": "$dir/ca.crt"}}],
			"users": [{"name": "u", "user": {"client-certificate": "$dir/$name.crt", "client-key": "$dir/$name.key"}}],
			"contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}]}
		EOF
	done
}

start_api() {
	setsid kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=$api --advertise-address=$api \
		--secure-port=6443 --tls-cert-file=api.crt --tls-private-key-file=api.key --client-ca-file=ca.crt \
		--authorization-mode=Node,RBAC --service-account-issuer=https://$api:6443 \
		--service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
		--service-cluster-ip-range=10.79.0.0/24 --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key \
		--kubelet-preferred-address-types=InternalIP --profiling=false </dev/null >>api.log 2>&1 &
	echo $! >api.pid
	await 180 kubectl --kubeconfig admin.conf get --raw /readyz
}

control() {
	local program
	mount -t tmpfs tmpfs /run
	mount_own_cgroups
	ip link set lo up
	ip link add br0 address 02:77:00:00:00:01 type bridge
	ip addr add $api/24 dev br0
	ip link set br0 up
	etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
		--listen-peer-urls http://127.0.0.1:2380 >etcd.log 2>&1 &
	if program=$(find_cli node); then
		"$program" "${self%/*}/../../e2e/testdata/mock-model.js" --address $api --log mock.log >mock.out 2>&1 &
	fi
	start_api
	kube-controller-manager --kubeconfig=admin.conf --leader-elect=false --secure-port=0 --root-ca-file=ca.crt \
		--service-account-private-key-file=accounts.key --flex-volume-plugin-dir=/run/flex >manager.log 2>&1 &
	kube-scheduler --kubeconfig=admin.conf --leader-elect=false --secure-port=0 >scheduler.log 2>&1 &
	start_node 1
	start_node 2
	reap
}
