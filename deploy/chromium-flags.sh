# shellcheck shell=sh
# Debian's launcher of Chromium reads this from /etc/chromium.d. Chromium's sandbox needs user namespaces, which
# Docker's default seccomp profile forbids. Where they are forbidden, the container is the only boundary.
unshare --user true 2>/dev/null || export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"
