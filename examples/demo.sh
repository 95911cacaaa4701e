#!/usr/bin/env bash
# Profiles a day of fleet traffic, and migrates its state while events arrive.
# Usage: examples/demo.sh PATH-TO-HEXSHIFT
set -euo pipefail

program=$(command -v "${1:-hexshift}")
[[ $program == /* ]] || program=$PWD/$program
folder=$(mktemp -d)
trap 'wait; rm -rf "$folder"' EXIT
cd "$folder"
export HEXSHIFT_STORE=state

bold='' plain=''
[[ -t 1 ]] && bold=$'\e[1m' plain=$'\e[0m'
say() { printf '\n%s%s%s\n' "$bold" "$*" "$plain"; }
show() {
    printf '\n$ hexshift %s\n' "$*"
    "$program" "$@"
}
# The first number of this name in the JSON on standard input.
number() { grep -o "\"$1\": *[0-9]*" | sed -n '1s/.*: *//p'; }

events=1000000 scale=300 today=6

say "1. Generate a day of a city's fleet, sampled at one event in $scale, with 2% retries"
show generate --events $events --retries 0.02 --output day.csv

say "2. Find the resolution that the full stream needs"
show profile day.csv --scale $scale --resolutions 5-10
chosen=$("$program" profile day.csv --scale $scale --json 2>/dev/null | number chosen)

say "3. Count the morning at resolution $today, which is too coarse"
show init --resolution $today
show consume day.csv --until 2026-01-05T12:00Z

say "4. Migrate to resolution $chosen while the rest of the day arrives"
show migrate plan --to "$chosen" --soak 100ms
show migrate start --to "$chosen"
printf '\n$ hexshift consume day.csv &\n'
"$program" consume day.csv >consumed.txt 2>/dev/null &
consumer=$!
show migrate run --soak 100ms
wait $consumer
printf '\nThe consumer, which read the morning again too: %s\n' "$(<consumed.txt)"
"$program" migrate run --soak 0 >/dev/null 2>&1 # any region that had its first event since
show migrate finish

say "5. Compare every cell with a replay of the file"
show verify day.csv
stored=$("$program" migrate status --json | number events)
if [[ $stored != "$events" ]]; then
    say "The totals differ: $events events were generated, and the store holds $stored."
    exit 1
fi
say "The totals match: $events events generated, $stored in the store, now at resolution $chosen."
