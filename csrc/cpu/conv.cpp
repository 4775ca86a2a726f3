// Sends each pass of a convolution down the path that expects to be fastest.
#include "conv_choice.h"
#include "conv_paths.h"
#include "entry_points.h"
#include "huge_pages.h"

namespace seaops::SEAOPS_ISA {
namespace {

struct Plan {
  const Path* path;
  int workers;
};

Plan plan_for(const ConvShape& shape, Pass pass, const Context& context) {
  const Path* const paths[kConvPathNames.size()] = {&kPatchGemm, &kWinograd, &kDirect, &kReversed, &kFolded, &kPlanar};
  double cycles[std::size(paths)];
  for (size_t i = 0; i < std::size(paths); ++i) cycles[i] = paths[i]->cycles(shape, pass);
  int chosen = forced_conv_path;
  if (chosen < 0 || cycles[chosen] == INFINITY) chosen = int(std::min_element(cycles, std::end(cycles)) - cycles);
  return {paths[chosen], workers_for(context, cycles[chosen] >= 2e4)};
}

// A map of one column lies in memory as one of one row does, and the paths are faster along rows.
template <class Parameters>
Parameters along_rows(Parameters p) {
  ConvAxis& width = p.shape.width;
  if (width.input == 1 && width.kernel == 1 && width.output == 1) std::swap(p.shape.height, width);
  return p;
}

}  // namespace

void run(const ConvForward& given, const Context& context) {
  const ConvForward p = along_rows(given);
  const auto [path, workers] = plan_for(p.shape, Pass::kForward, context);
  prefer_huge_pages(p.output, p.shape.output_size());
  const Finisher finisher(p, workers, context);
  path->forward(p, finisher, workers, context);
  finisher.close();
}

void run(const ConvBackward& given, const Context& context) {
  const ConvBackward p = along_rows(given);
  prefer_huge_pages(p.grad_weight, p.shape.weight_size());
  prefer_huge_pages(p.grad_input, p.shape.input_size());
  if (p.grad_weight) {
    const auto [path, workers] = plan_for(p.shape, Pass::kWeightGradient, context);
    path->weight_gradient(p, workers, context);
  }
  if (p.grad_input) {
    const auto [path, workers] = plan_for(p.shape, Pass::kInputGradient, context);
    path->input_gradient(p, workers, context);
  }
}

}  // namespace seaops::SEAOPS_ISA
