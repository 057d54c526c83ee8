// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * q1 [DAYS]: a pricing summary in the style of TPC-H's query 1
 *
 * It sums the line items that were shipped DAYS before the end or earlier, by
 * return flag and status. No sum is rounded, so the discounted price is in
 * hundredths of a cent, and the charge in hundredths of those.
 */
#include <ice.h>
#include <tables.h>

static struct group {
	int64_t count, quantity, price, discounted, charge, discount;
} groups[NR_RETURN_FLAGS][NR_LINE_STATUSES];

static void add(const struct lineitem *item)
{
	int64_t discounted = (int64_t)item->price * (100 - item->discount);
	uint32_t flag = item->returnflag, status = item->linestatus;
	struct group *group;

	if (flag >= NR_RETURN_FLAGS || status >= NR_LINE_STATUSES)
		ice_die("the input is not from 'iceclave generate tables'");
	group = &groups[flag][status];
	group->count++;
	group->quantity += item->quantity;
	group->price += item->price;
	group->discounted += discounted;
	group->charge += discounted * (100 + item->tax);
	group->discount += item->discount;
}

static void print_sum(int flag, int status, const char *name, int64_t sum)
{
	char prefix[] = { "ANR"[flag], "FO"[status], ' ' };

	ice_output(prefix, sizeof(prefix));
	ice_total(name, sum);
}

static void print_group(int flag, int status)
{
	const struct group *group = &groups[flag][status];

	print_sum(flag, status, "count", group->count);
	print_sum(flag, status, "quantity", group->quantity);
	print_sum(flag, status, "price", group->price);
	print_sum(flag, status, "discounted", group->discounted);
	print_sum(flag, status, "charge", group->charge);
	print_sum(flag, status, "discount", group->discount);
}

int ice_main(int argc, char **argv)
{
	int64_t last = DAY_1998_12_01 - (argc > 1 ? ice_number(argv[1]) : 90);
	const struct lineitem *item, *end;
	uint32_t size;

	while ((item = ice_next(&size))) {
		for (end = item + size / sizeof(*item); item < end; item++) {
			if (item->table == LINEITEM && item->shipdate <= last)
				add(item);
		}
	}
	/* An item that is still open has been neither accepted nor returned. */
	print_group(ACCEPTED, FULFILLED);
	print_group(NOT_RETURNED, FULFILLED);
	print_group(NOT_RETURNED, OPEN);
	print_group(RETURNED, FULFILLED);
	return 0;
}
