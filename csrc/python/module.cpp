// The one binding of all back ends. The build names the module (SEAOPS_MODULE) and its back end's header.
#include "bind_batch_norm.h"
#include "bind_conv.h"
#include "bind_hankel.h"
#ifdef SEAOPS_DECLARE_CPU_ONLY
#include "bind_audio.h"
#include "bind_pool.h"
#include "bind_real_chain.h"
#endif

PYBIND11_MODULE(SEAOPS_MODULE, module) {
  seaops::backend::bind_controls(module);
  seaops::python::bind_batch_norm(module);
  seaops::python::bind_conv(module);
  seaops::python::bind_hankel(module);
#ifdef SEAOPS_DECLARE_CPU_ONLY
  seaops::python::bind_pool(module);
  seaops::python::bind_audio(module);
  seaops::python::bind_real_chain(module);
#endif
}
