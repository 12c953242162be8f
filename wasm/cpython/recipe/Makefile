# Cross-builds CPython for WASI, inside a Debian system that has packages.txt.
# It expects each of sources.txt unpacked under src/, and fills out/.

HERE := $(CURDIR)
PYTHON := $(HERE)/src/python3.13
SQLITE := $(HERE)/src/sqlite3

WASM_CC := clang-19 --target=wasm32-wasi -mbulk-memory -msign-ext -mnontrapping-fptoint
AR := llvm-ar-19
OPTIMISE := -O2
BUILD := build

# The host computes these in the module's place, and asks for that through posix_fadvise's import.
EXPORTS := exp log log2 log10 sin cos tan asin acos atan pow atan2 hypot posix_fadvise

# Debian's own options, less those that need threads or shared libraries.
SQLITE_GRAMMAR := -DSQLITE_ENABLE_UPDATE_DELETE_LIMIT
SQLITE_OPTIONS := $(SQLITE_GRAMMAR) $(addprefix -DSQLITE_,THREADSAFE=0 OMIT_LOAD_EXTENSION TEMP_STORE=3 SECURE_DELETE SOUNDEX \
	USE_URI ALLOW_ROWID_IN_VIEW LIKE_DOESNT_MATCH_BLOBS MAX_VARIABLE_NUMBER=250000 \
	$(addprefix ENABLE_,COLUMN_METADATA DBSTAT_VTAB FTS3 FTS3_PARENTHESIS FTS4 FTS5 MATH_FUNCTIONS RTREE))

.PHONY: all libraries
.DELETE_ON_ERROR:
all: out/module.wasm out/library.zip out/runtime out/licences

libraries: lib/libz.a lib/libbz2.a lib/liblzma.a lib/libsqlite3.a

lib/libz.a: FILES := adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast inflate inftrees trees uncompr zutil
lib/libz.a: FROM := src/zlib
lib/libbz2.a: FILES := blocksort bzlib compress crctable decompress huffman randtable
lib/libbz2.a: FROM := src/bzip2
lib/libz.a lib/libbz2.a:
	mkdir -p lib
	cd $(FROM) && $(WASM_CC) -O2 -w -DZ_HAVE_UNISTD_H -c $(FILES:=.c) && $(AR) rcs $(HERE)/$@ $(FILES:=.o)

lib/liblzma.a:
	mkdir -p lib
	cd src/xz-utils && ./configure --quiet --host=wasm32-wasi CC="$(WASM_CC)" AR=$(AR) RANLIB=llvm-ranlib-19 CFLAGS=-O2 \
		--disable-shared --disable-threads --disable-nls --disable-xz --disable-xzdec --disable-lzmadec --disable-lzmainfo
	$(MAKE) -C src/xz-utils/src/liblzma
	cp src/xz-utils/src/liblzma/.libs/liblzma.a $@

lib/libsqlite3.a:
	echo "stage: compiling zlib, bzip2, xz and SQLite"
	mkdir -p lib sqlite
	$(MAKE) -C sqlite -f $(SQLITE)/main.mk TOP=$(SQLITE) BCC=clang-19 OPTS=$(SQLITE_GRAMMAR) sqlite3.c
	cd sqlite && $(WASM_CC) -O2 -w $(SQLITE_OPTIONS) -c sqlite3.c && $(AR) rcs $(HERE)/$@ sqlite3.o

# CPython lowers three limits on nesting for WASI's usual stack. Rung's is large, so Linux's apply.
adapted:
	cd $(PYTHON) && for file in Include/cpython/pystate.h Parser/parser.c Python/marshal.c; do \
		grep -q __wasi__ $$file && sed -i s/__wasi__/RUNG_NEVER/ $$file || exit 1; done
	touch $@

# configure tries each library.
$(BUILD)/Makefile: adapted | libraries
	echo "stage: configuring CPython"
	mkdir -p $(BUILD)
	cd $(BUILD) && CONFIG_SITE=$(PYTHON)/Tools/wasm/config.site-wasm32-wasi $(PYTHON)/configure --quiet \
		--host=wasm32-wasi --build=$$($(PYTHON)/config.guess) --with-build-python=python3.13 --prefix=/usr \
		--with-pymalloc --without-mimalloc --without-system-libmpdec --without-ensurepip --disable-test-modules --disable-ipv6 \
		CC="$(WASM_CC)" AR=$(AR) READELF=true PKG_CONFIG=false OPT="-DNDEBUG -w $(OPTIMISE)" \
		CPPFLAGS="-I$(HERE)/src/zlib -I$(HERE)/src/bzip2 -I$(HERE)/src/xz-utils/src/liblzma/api -I$(HERE)/sqlite" \
		LDFLAGS=-L$(HERE)/lib

# This stack only serves until the snapshot, and the rest of memory is grown as it is needed.
$(BUILD)/python.wasm: $(BUILD)/Makefile
	echo "stage: compiling CPython, which takes a few minutes"
	$(MAKE) -C $(BUILD) python.wasm pybuilddir.txt CONFIGURE_LDFLAGS=-L$(HERE)/lib \
		CONFIGURE_LDFLAGS_NODIST="-z stack-size=1048576 -Wl,--stack-first $(EXPORTS:%=-Wl,--export=%)"

out/module.wasm: $(BUILD)/python.wasm
	mkdir -p out
	llvm-strip-19 -o $@ $<

out/library.zip: $(BUILD)/python.wasm
	mkdir -p out
	python3.13 library.py $@ $(PYTHON)/Lib $(BUILD)/$$(cat $(BUILD)/pybuilddir.txt)

out/runtime:
	mkdir -p out
	sed -n 's/^#define PY_VERSION  *"\(.*\)"/CPython \1/p' $(PYTHON)/Include/patchlevel.h >$@

# The notices of all that is linked in, and the version of each.
out/licences:
	mkdir -p $@
	for name in $$(cat sources.txt); do \
		cp src/$$name/debian/copyright $@/$$name.txt && head -1 src/$$name/debian/changelog >>$@/versions.txt || exit 1; done
	for name in wasi-libc libclang-rt-19-dev-wasm32; do \
		cp /usr/share/doc/$$name/copyright $@/$$name.txt && dpkg-query --show $$name >>$@/versions.txt || exit 1; done
	cp $(PYTHON)/Doc/license.rst $@/python3.13-incorporated.txt
	cp /usr/share/common-licenses/Apache-2.0 $@/Apache-2.0.txt
