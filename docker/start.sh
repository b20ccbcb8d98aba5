#!/bin/bash
# Does as RunPod's own images do: lets PUBLIC_KEY in, and leaves the pod's variables where a login finds them.
set -eu
umask 077
mkdir -p /root/.ssh /run/sshd
printf '%s\n' "$PUBLIC_KEY" >/root/.ssh/authorized_keys
for name in "${!RUNPOD_@}"; do
  printf 'export %s=%q\n' "$name" "${!name}"
done >/etc/rp_environment
ssh-keygen -A
exec /usr/sbin/sshd -D -e -o PasswordAuthentication=no
