/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The TPC-H-style tables of "iceclave generate tables"
 *
 * Each page of 4 KiB has 6 orders, and then their 26 line items. So a join is
 * whole however the data is split. A row starts with 16 numbers, which
 * "od -An -v -td4 -w128" prints. Dates count days from the start of 1992, prices
 * are in cents, and discounts and taxes in per cent.
 */
#ifndef TABLES_H
#define TABLES_H

#include <stdint.h>

#define ORDERS_PER_PAGE	6
#define ROWS_PER_PAGE	32

#define DAY_1994_01_01	731
#define DAY_1995_01_01	1096
#define DAY_1995_06_17	1263
#define DAY_1998_08_02	2405
#define DAY_1998_12_01	2526

enum { ORDERS = 1, LINEITEM };
enum { ACCEPTED, NOT_RETURNED, RETURNED, NR_RETURN_FLAGS };
enum { FULFILLED, OPEN, NR_LINE_STATUSES };
enum { AIR, FOB, MAIL, RAIL, REG_AIR, SHIP, TRUCK, NR_SHIP_MODES };

struct order {
	int32_t table;
	int32_t orderkey;
	int32_t custkey;
	int32_t orderdate;
	int32_t priority;	/* from 1, which is urgent, to 5 */
	int32_t unused[11];
	char comment[64];
};

struct lineitem {
	int32_t table;
	int32_t orderkey;
	int32_t linenumber;
	int32_t partkey;
	int32_t suppkey;
	int32_t quantity;
	int32_t price;
	int32_t discount;
	int32_t tax;
	int32_t returnflag;
	int32_t linestatus;
	int32_t shipdate;
	int32_t commitdate;
	int32_t receiptdate;
	int32_t shipmode;
	int32_t unused;
	char comment[64];
};

union row {
	int32_t table;
	struct order order;
	struct lineitem item;
};

#endif
