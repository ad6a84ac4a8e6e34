"""Analyses and rewrites of control flow that reach across calls: uniformity, inlining, traps and barriers."""
