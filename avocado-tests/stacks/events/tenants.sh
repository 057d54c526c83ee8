# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Thousands of tenants each read once and exit.

churn tenants 2000 "$spare"
