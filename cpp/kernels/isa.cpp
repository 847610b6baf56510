// One table of kernels. The build compiles this file once per instruction set, naming it in FASTBOOST_ISA.
//
// Invariant: everything compiled here has internal linkage or is always inlined. A shared inline function
// could carry wide instructions into code that runs on any CPU.
#include "kernels/cumulate.hpp"
#include "kernels/exponential.hpp"
#include "kernels/fill.hpp"
#include "kernels/gather.hpp"
#include "kernels/pairs.hpp"
#include "kernels/partition.hpp"
#include "kernels/quantize.hpp"
#include "kernels/rank.hpp"
#include "kernels/replay.hpp"
#include "kernels/rows.hpp"
#include "kernels/sample.hpp"
#include "kernels/scan.hpp"
#include "kernels/search.hpp"
#include "kernels/shap.hpp"

#define FASTBOOST_QUOTE(name) #name
#define FASTBOOST_NAME(name) FASTBOOST_QUOTE(name)
#define FASTBOOST_PASTE(name) kernels_##name
#define FASTBOOST_TABLE(name) FASTBOOST_PASTE(name)

namespace fastboost {

extern const Kernels FASTBOOST_TABLE(FASTBOOST_ISA);
const Kernels FASTBOOST_TABLE(FASTBOOST_ISA) = {FASTBOOST_NAME(FASTBOOST_ISA),
                                                peaks,
                                                magnitudes,
                                                quantize,
                                                sum_leaves,
                                                add_importance,
                                                draw_rows,
                                                scale_rows,
                                                fill_panel,
                                                fill_lists,
                                                cumulate,
                                                cumulate_from_end,
                                                add,
                                                subtract,
                                                unpack,
                                                pack,
                                                gather_sums,
                                                scan,
                                                rank,
                                                partition,
                                                kPartitionClose,
                                                partition_keyed,
                                                move_rows,
                                                add_pairs,
                                                transpose,
                                                to_keys,
                                                search,
                                                replay,
                                                add_leaves,
                                                exponentiate,
                                                shap_turn,
                                                shap_descend,
                                                shap_ascend,
                                                shap_pair};

}  // namespace fastboost
