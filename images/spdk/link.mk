# SPDX-License-Identifier: GPL-2.0-or-later
#
# Read after the Makefile of one of SPDK's programs, which knows its objects and
# libraries in each version.

.PHONY: list-libraries static

list-libraries:
	@echo $(patsubst libspdk_%.a,%,$(filter libspdk_%,$(notdir $(ENV_LIBS)))) \
		$(patsubst -lspdk_%,%,$(filter -lspdk_%,$(LIBS)))

static: $(OBJS)
	$(CC) -static -pthread -s -Wl,--build-id=none -o "$$PROGRAM" $(EXTRA) $(OBJS) \
		-Wl,--wrap=spdk_nvme_qpair_process_completions \
		-Wl,--start-group $(LIBS) $(ENV_LINKER_ARGS) $(SYS_LIBS) \
		-laio -lm -lz -lzstd -Wl,--end-group
