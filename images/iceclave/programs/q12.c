// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * q12: shipping modes and order priority, in the style of TPC-H's query 12
 *
 * It counts the line items that left in time by mail or ship and yet arrived
 * late in 1994, by whether their order had a high priority. That is a hash join:
 * every order goes into a table, in which such line items look theirs up.
 */
#include <ice.h>
#include <tables.h>

#define MAX_BITS	20

static struct entry {
	int32_t orderkey;	/* 0 if the entry is free */
	int32_t priority;
} table[1 << MAX_BITS];

static uint32_t bits = 1, orders;
static int64_t counts[NR_SHIP_MODES][2];

static struct entry *find(int32_t orderkey)
{
	uint32_t slot = orderkey * 0x9e3779b1U >> (32 - bits);

	while (table[slot].orderkey && table[slot].orderkey != orderkey)
		slot = (slot + 1) & ((1 << bits) - 1);
	return &table[slot];
}

static void build(const struct order *order)
{
	if (++orders > 3U << bits >> 2)
		ice_die("the orders do not fit in memory; split the input with --tees");
	*find(order->orderkey) = (struct entry) { order->orderkey, order->priority };
}

static void probe(const struct lineitem *item)
{
	const struct entry *order;

	if ((item->shipmode != MAIL && item->shipmode != SHIP) ||
	    item->shipdate >= item->commitdate || item->commitdate >= item->receiptdate ||
	    item->receiptdate < DAY_1994_01_01 || item->receiptdate >= DAY_1995_01_01)
		return;
	order = find(item->orderkey);
	if (order->orderkey)
		counts[item->shipmode][order->priority <= 2]++;
}

int ice_main(int argc, char **argv)
{
	uint64_t pages = ice_input_size() / sizeof(union row) / ROWS_PER_PAGE + 1;
	const union row *row, *end;
	uint32_t size;

	while (bits < MAX_BITS && 1 << bits < 2 * pages * ORDERS_PER_PAGE)
		bits++;
	while ((row = ice_next(&size))) {
		for (end = row + size / sizeof(*row); row < end; row++) {
			if (row->table == ORDERS)
				build(&row->order);
			else if (row->table == LINEITEM)
				probe(&row->item);
		}
	}
	ice_total("mail high", counts[MAIL][1]);
	ice_total("mail low", counts[MAIL][0]);
	ice_total("ship high", counts[SHIP][1]);
	ice_total("ship low", counts[SHIP][0]);
	return 0;
}
