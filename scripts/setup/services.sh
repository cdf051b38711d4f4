# shellcheck shell=bash
# Servers other than Redis and Valkey that the tests start.

need kvrocks kvrocks kvrocks
need weed seaweedfs seaweedfs
