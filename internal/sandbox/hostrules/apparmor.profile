# Lets belay make user namespaces, which sandbox level full needs, on a host that restricts them, such as Ubuntu 24.04.
#
# It names only a path that root controls. The copies that belay runs from its state directory inherit the profile, and
# a program that a user puts there gets nothing. See docs/guides/install.md in belay's manual.

abi <abi/4.0>,

profile belay /usr/bin/belay flags=(unconfined) {
  userns,

  include if exists <local/belay>
}
