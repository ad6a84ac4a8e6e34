"""Checked mode: code that reports undefined behaviour rather than commit it.

LLVM deletes or exploits the very faults that are looked for, so there are two steps. `probes` puts an opaque call
before each access, branch, division and barrier of the translator's text. Once LLVM has simplified that, `instrument`
turns the calls that are left into tests, in the kernel IR. One thread runs the whole launch.
"""
