//! The macro that declares the custom operations of an extension trait.

/// Implements an extension trait for a GPU with fusion and for a remote device, and defines a
/// function that adds its handlers to a server.
///
/// Each method lists its tensors, a semicolon, and its options. In `validate` and `outputs`, a tensor
/// is its [`TensorSpec`](crate::extension::fusion::TensorSpec). `validate` takes each argument by
/// reference, and rejects whatever would make a kernel leave its buffers. A server calls it for each
/// request. So does every local call with debug assertions, so that all tests cover it.
///
/// The calling crate needs the features `gpu`, `flex` and `remote`. For examples, see each
/// `fusion.rs` of this crate.
#[macro_export]
#[doc(hidden)]
macro_rules! __custom_ops {
    (
        impl $ops:ident, prefix = $prefix:literal, $register:ident for [$($served:ident: $feature:literal),+];
        $(
            fn $name:ident(
                $($input:ident: $input_type:ty),+; $($option:ident: $option_type:ty),*
            ) -> $output:ty {
                validate: $validate:path,
                outputs: $outputs:expr,
            }
        )+
    ) => {
        #[cfg(feature = "gpu")]
        impl $ops for ::burn_cubecl::Cube {$(
            fn $name($($input: $input_type,)+ $($option: $option_type),*) -> $output {
                let id = concat!($prefix, stringify!($name));
                let outputs = $crate::__custom_ops!(@describe id, $validate, $outputs, $($input)+; $($option)*);
                $crate::extension::fusion::queue_cube_op(
                    id,
                    ($($input,)+),
                    ($($option,)*),
                    outputs,
                    |($($input,)+), ($($option,)*)| {
                        <::burn_cubecl::CubeBackend as $ops>::$name($($input,)+ $($option),*)
                    },
                )
            }
        )+}

        #[cfg(feature = "remote")]
        impl $ops for ::burn::backend::Remote {$(
            fn $name($($input: $input_type,)+ $($option: $option_type),*) -> $output {
                let id = concat!($prefix, stringify!($name));
                let outputs = $crate::__custom_ops!(@describe id, $validate, $outputs, $($input)+; $($option)*);
                $crate::extension::fusion::queue_remote_op(id, ($($input,)+), ($($option,)*), outputs)
            }
        )+}

        /// Adds the handlers of these ops for the backend of `device`.
        #[cfg(feature = "remote")]
        #[allow(dead_code, unused_variables, reason = "a client needs no backend of its own")]
        pub fn $register(
            server: ::burn::server::RemoteServer,
            device: &::burn::tensor::Device,
        ) -> ::burn::server::RemoteServer {
            use $crate::extension::fusion::{ServedBackend, ToSpec, collect_specs, register_handler};
            use ::burn::server::RemoteServer;

            // A trait, so that `Self` in the types of the arguments is the served backend.
            trait Handlers {
                fn register(server: RemoteServer) -> RemoteServer;
            }

            impl<B: ServedBackend + $ops> Handlers for B {
                fn register(server: RemoteServer) -> RemoteServer {
                    $(let server = register_handler::<Self, ($($input_type,)+), ($($option_type,)*), $output>(
                        server,
                        concat!($prefix, stringify!($name)),
                        |($($input,)+), options| {
                            $(let $input = $input.to_spec();)+
                            let ($($option,)*) = options.clone();
                            $validate($(&$input,)+ $(&$option),*)?;
                            Ok(collect_specs($outputs))
                        },
                        |($($input,)+), ($($option,)*)| <Self as $ops>::$name($($input,)+ $($option),*),
                    );)+
                    server
                }
            }

            match device.clone().without_autodiff().as_dispatch() {
                $(
                    #[cfg(feature = $feature)]
                    ::burn::backend::DispatchDevice::$served(_) => <::burn::backend::$served>::register(server),
                )+
                _ => server,
            }
        }
    };
    (@describe $id:ident, $validate:path, $outputs:expr, $($input:ident)+; $($option:ident)*) => {{
        $(let $input = $crate::extension::fusion::ToSpec::to_spec(&$input);)+
        if cfg!(debug_assertions) {
            $crate::extension::unwrap_or_panic($id, $validate($(&$input,)+ $(&$option),*));
        }
        $crate::extension::fusion::collect_specs($outputs)
    }};
}
