// V8 has this, and Node 20's typings don't. QuickJS has no async frames.
declare namespace NodeJS {
  interface CallSite {
    isAsync?(): boolean;
  }
}
