#!/bin/bash
# Ends this pod from within, in case home never comes back: at the cap, or once it has had no shard
# and no new file for a while. Runs in the executor's folder, at each connection.
pod=$1/pods/${RUNPOD_POD_ID:-} seconds_left=$2 idle_seconds=$3

ask() {
  curl --silent --show-error --fail --max-time 20 --output /dev/null --header "Authorization: Bearer ${RUNPOD_API_KEY:-}" "$@"
}

is_in_use() {
  [ -n "$(find . \( -path './jobs/*/shards/*' -o -newermt "-$idle_seconds seconds" \) -print -quit)" ]
}

exec 9>guard.lock
flock --nonblock 9 || exit 0
# Home reads this, and warns if it is not empty.
ask "$pod" 2>guard.log
{
  while ((SECONDS < seconds_left)) && is_in_use; do sleep 1; done
  # A stopped pod without a volume costs nothing either.
  while true; do
    ask --request DELETE "$pod" || ask --header 'Content-Type: application/json' --data '{"action":"stop"}' "$pod/action"
    sleep 15
  done
} </dev/null >/dev/null 2>&1 &
