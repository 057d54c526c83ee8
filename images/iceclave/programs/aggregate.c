// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * aggregate: the mean price of the line items
 *
 * It is given as a sum and a count, which add up over several TEEs.
 */
#include <ice.h>
#include <tables.h>

int ice_main(int argc, char **argv)
{
	const struct lineitem *item, *end;
	int64_t items = 0, price = 0;
	uint32_t size;

	while ((item = ice_next(&size))) {
		for (end = item + size / sizeof(*item); item < end; item++) {
			if (item->table == LINEITEM) {
				items++;
				price += item->price;
			}
		}
	}
	ice_total("items", items);
	ice_total("price", price);
	return 0;
}
