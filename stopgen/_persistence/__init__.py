"""A campaign's log: its entries, their sums, and keeping both in step with a store."""
