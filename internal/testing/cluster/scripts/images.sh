# Part of test-cluster: OCI images, made from this machine's files.

add_blob() { # FOLDER MEDIA-TYPE: store the standard input, and print its descriptor
	local hash size
	mkdir -p "$1/blobs/sha256"
	hash=$(tee "$1/blob" | openssl dgst -sha256 -r | cut -c1-64)
	size=$(stat -c%s "$1/blob")
	mv "$1/blob" "$1/blobs/sha256/$hash"
	printf '{"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s}' "$2" "$hash" "$size"
}

add_layer() { tar -C "$2" --numeric-owner -c . | add_blob "$1" layer.v1.tar; } # FOLDER ROOT

finish_image() { # FOLDER NAME LAYERS COMMAND: a layer that the nodes have need not be in the folder
	local config manifest
	config=$(jq -nc --argjson layers "$3" --argjson command "$4" --arg arch "$(dpkg --print-architecture)" '{
		architecture: $arch, os: "linux", config: {Cmd: $command, Env: ["PATH=/usr/local/bin:/usr/bin:/bin"]},
		rootfs: {type: "layers", diff_ids: [$layers[].digest]}}' | add_blob "$1" config.v1+json)
	manifest=$(jq -nc --argjson layers "$3" --argjson config "$config" '{schemaVersion: 2,
		mediaType: "application/vnd.oci.image.manifest.v1+json", config: $config, layers: $layers}' |
		add_blob "$1" manifest.v1+json)
	jq -nc --argjson manifest "$manifest" --arg name "localhost/$2:${TAG:-1}" \
		'{schemaVersion: 2, manifests: [$manifest + {annotations: {"io.containerd.image.name": $name}}]}' >"$1/index.json"
	echo '{"imageLayoutVersion":"1.0.0"}' >"$1/oci-layout"
}

pack_image() { tar -C "$1" -c oci-layout index.json blobs; } # FOLDER

add_program() { # ROOT FILE PLACE: with its libraries
	local library
	install -D "$2" "$1/$3.new"
	mv "$1/$3.new" "$1/$3" # replaces busybox's link of that name
	for library in $(ldd "$2" 2>/dev/null | grep -o '/[^ ]*' || true); do install -D "$library" "$1$library"; done
}

# localhost/pause:1 has only busybox. localhost/base:1 adds git, bash and claude, and has no belay.
make_base_images() {
	local root=$dir/root name claude
	mkdir -p "$root"/{etc,tmp,home/belay,usr/{bin,lib,lib64,share}}
	chmod 1777 "$root/tmp"
	for name in bin lib lib64; do ln -s usr/$name "$root/$name"; done
	cp "$runtime/bin/busybox" "$root/bin/"
	for name in $("$root/bin/busybox" --list); do [ -e "$root/bin/$name" ] || ln -s busybox "$root/bin/$name"; done
	printf 'root:x:0:0::/root:/bin/sh\nbelay:x:1000:1000::/home/belay:/bin/bash\n' >"$root/etc/passwd"
	printf 'root:x:0:\nbelay:x:1000:\n' >"$root/etc/group"
	finish_image pause pause "[$(add_layer pause "$root")]" '["/bin/sleep","2147483647"]'

	for name in bash git; do add_program "$root" /usr/bin/$name usr/bin/$name; done
	for name in git-upload-pack git-receive-pack; do ln -s git "$root/bin/$name"; done
	cp -a /usr/lib/git-core "$root/usr/lib/"
	cp -a /usr/share/git-core "$root/usr/share/"
	if claude=$(find_cli claude); then add_program "$root" "$claude" usr/local/bin/claude; fi
	add_layer base "$root" >base.layer
	finish_image base base "[$(<base.layer)]" '["/bin/sh"]'
	rm -r "$root"
}

load_image() { # PROGRAM...
	local work n
	work=$(mktemp -d "$dir/image-XXXXXXXX")
	install -D -t "$work/root/usr/local/bin" "$@"
	finish_image "$work/oci" belay "[$(<"$dir/base.layer"),$(add_layer "$work/oci" "$work/root")]" '["/bin/sh"]'
	for n in 1 2; do pack_image "$work/oci" | in_node $n ctr -n k8s.io images import - >/dev/null; done
	rm -r "$work"
}
