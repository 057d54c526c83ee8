// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * filter [FIRST [LAST]]: the order, number and price of each line item that was
 * shipped on those days
 */
#include <ice.h>
#include <tables.h>

static void print_item(const struct lineitem *item)
{
	ice_print_number(item->orderkey);
	ice_print(" ");
	ice_print_number(item->linenumber);
	ice_print(" ");
	ice_print_number(item->price);
	ice_print("\n");
}

int ice_main(int argc, char **argv)
{
	int64_t first = argc > 1 ? ice_number(argv[1]) : DAY_1995_06_17;
	int64_t last = argc > 2 ? ice_number(argv[2]) : first;
	const struct lineitem *item, *end;
	int64_t matches = 0;
	uint32_t size;

	while ((item = ice_next(&size))) {
		for (end = item + size / sizeof(*item); item < end; item++) {
			if (item->table == LINEITEM &&
			    item->shipdate >= first && item->shipdate <= last) {
				print_item(item);
				matches++;
			}
		}
	}
	ice_total("matches", matches);
	return 0;
}
