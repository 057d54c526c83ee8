// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * q12 [orders]: shipping modes and order priority, in the style of TPC-H's query 12
 *
 * It counts the line items that left in time by mail or ship and yet arrived
 * late in 1994, by whether their order had a high priority. That is a hash join,
 * and as a database would, it builds the table from the smaller side: those line
 * items. With "orders" it builds it from the orders, and so writes to memory
 * some forty times as often. A chunk has whole orders, so one scan is enough.
 */
#include <ice.h>
#include <tables.h>

#define MIN_BITS	10
#define MAX_BITS	20

static struct entry {
	int32_t orderkey;	/* 0 if the entry is free */
	int32_t value;		/* a shipping mode, or a priority */
} table[1 << MAX_BITS];

static uint32_t bits = MIN_BITS, entries;
static int64_t counts[NR_SHIP_MODES][2];

static struct entry *first_for(int32_t orderkey)
{
	return &table[orderkey * 0x9e3779b1U >> (32 - bits)];
}

static struct entry *after(struct entry *entry)
{
	return &table[(entry - table + 1) & ((1 << bits) - 1)];
}

static void insert(int32_t orderkey, int32_t value)
{
	struct entry *entry = first_for(orderkey);

	if (++entries > 3U << bits >> 2)
		ice_die("the hash table is full; split the input with --tees");
	while (entry->orderkey)
		entry = after(entry);
	*entry = (struct entry) { orderkey, value };
}

static bool is_late(const struct lineitem *item)
{
	return item->table == LINEITEM && (item->shipmode == MAIL || item->shipmode == SHIP) &&
	       item->shipdate < item->commitdate && item->commitdate < item->receiptdate &&
	       item->receiptdate >= DAY_1994_01_01 && item->receiptdate < DAY_1995_01_01;
}

/* Counts the pairs of @row and an entry, which is from the other table. */
static void probe(const union row *row, int32_t orderkey)
{
	for (struct entry *entry = first_for(orderkey); entry->orderkey; entry = after(entry)) {
		if (entry->orderkey != orderkey)
			continue;
		if (row->table == ORDERS)
			counts[entry->value][row->order.priority <= 2]++;
		else
			counts[row->item.shipmode][entry->value <= 2]++;
	}
}

static void join_on_items(const union row *rows, const union row *end)
{
	for (const union row *row = rows; row < end; row++) {
		if (is_late(&row->item))
			insert(row->item.orderkey, row->item.shipmode);
	}
	for (const union row *row = rows; row < end; row++) {
		if (row->table == ORDERS)
			probe(row, row->order.orderkey);
	}
}

static void join_on_orders(const union row *rows, const union row *end)
{
	for (const union row *row = rows; row < end; row++) {
		if (row->table == ORDERS)
			insert(row->order.orderkey, row->order.priority);
		else if (is_late(&row->item))
			probe(row, row->item.orderkey);
	}
}

int ice_main(int argc, char **argv)
{
	uint64_t pages = ice_input_size() / sizeof(union row) / ROWS_PER_PAGE;
	bool on_orders = argc > 1;
	/* About one page in seven has a late item. */
	uint64_t expected = on_orders ? pages * ORDERS_PER_PAGE : pages / 7;
	const union row *rows;
	uint32_t size;

	if (argc > 2 || (on_orders && strcmp(argv[1], "orders")))
		ice_die("q12 takes no argument, or the word 'orders'");
	while (bits < MAX_BITS && 1 << bits < 2 * expected)
		bits++;
	while ((rows = ice_next(&size)))
		(on_orders ? join_on_orders : join_on_items)(rows, rows + size / sizeof(*rows));
	ice_total("mail high", counts[MAIL][1]);
	ice_total("mail low", counts[MAIL][0]);
	ice_total("ship high", counts[SHIP][1]);
	ice_total("ship low", counts[SHIP][0]);
	return 0;
}
