-- Trains a perceptron on MNIST files through the C API of MXNet 0.9.
--
--   ghc Perceptron.hs -L$LIB/mxnet-0.9 -lmxnet -optl-Wl,-rpath,$LIB/mxnet-0.9
--   ./Perceptron TRAIN_IMAGES TRAIN_LABELS TEST_IMAGES TEST_LABELS

module Main (main) where

import Control.Monad (forM, forM_, unless, when)
import Data.List (elemIndex)
import Foreign hiding (void)
import Foreign.C
import System.Environment (getArgs)
import System.Exit (die)
import Text.Printf (printf)

type Handle = Ptr ()
type Status = IO CInt
type Params = [(String, String)]
type Updater = CInt -> Handle -> Handle -> Ptr () -> IO ()

foreign import ccall "MXGetLastError" lastError :: IO CString
foreign import ccall "MXRandomSeed" seed :: CInt -> Status
foreign import ccall "NNGetOpHandle" getOp :: CString -> Ptr Handle -> Status
foreign import ccall "MXImperativeInvoke" imperative :: Handle -> CInt -> Ptr Handle -> Ptr CInt -> Ptr (Ptr Handle) -> CUInt -> Ptr CString -> Ptr CString -> Status
foreign import ccall "MXNDArrayCreate" createArray :: Ptr CUInt -> CUInt -> CInt -> CInt -> CInt -> Ptr Handle -> Status
foreign import ccall "MXNDArrayFree" freeArray :: Handle -> Status
foreign import ccall "MXNDArraySyncCopyToCPU" copyOut :: Handle -> Ptr CFloat -> CSize -> Status
foreign import ccall "MXGetFunction" getFunction :: CString -> Ptr Handle -> Status
foreign import ccall "MXFuncInvoke" callFunction :: Handle -> Ptr Handle -> Ptr CFloat -> Ptr Handle -> Status
foreign import ccall "MXSymbolCreateVariable" createVariable :: CString -> Ptr Handle -> Status
foreign import ccall "MXSymbolCreateAtomicSymbol" createAtom :: Handle -> CUInt -> Ptr CString -> Ptr CString -> Ptr Handle -> Status
foreign import ccall "MXSymbolCompose" compose :: Handle -> CString -> CUInt -> Ptr CString -> Ptr Handle -> Status
foreign import ccall "MXExecutorBind" bind :: Handle -> CInt -> CInt -> CUInt -> Ptr Handle -> Ptr Handle -> Ptr CUInt -> CUInt -> Ptr Handle -> Ptr Handle -> Status
foreign import ccall "MXExecutorForward" forward :: Handle -> CInt -> Status
foreign import ccall "MXExecutorBackward" backward :: Handle -> CUInt -> Ptr Handle -> Status
foreign import ccall "MXExecutorOutputs" outputsOf :: Handle -> Ptr CUInt -> Ptr (Ptr Handle) -> Status
foreign import ccall "MXListDataIters" listIterators :: Ptr CUInt -> Ptr (Ptr Handle) -> Status
foreign import ccall "MXDataIterGetIterInfo" describeIterator :: Handle -> Ptr CString -> Ptr () -> Ptr () -> Ptr () -> Ptr () -> Ptr () -> Status
foreign import ccall "MXDataIterCreateIter" createIterator :: Handle -> CUInt -> Ptr CString -> Ptr CString -> Ptr Handle -> Status
foreign import ccall "MXDataIterBeforeFirst" rewind :: Handle -> Status
foreign import ccall "MXDataIterNext" advance :: Handle -> Ptr CInt -> Status
foreign import ccall "MXDataIterGetData" batchData :: Handle -> Ptr Handle -> Status
foreign import ccall "MXDataIterGetLabel" batchLabel :: Handle -> Ptr Handle -> Status
foreign import ccall "MXKVStoreCreate" createStore :: CString -> Ptr Handle -> Status
foreign import ccall "MXKVStoreInit" initKeys :: Handle -> CUInt -> Ptr CInt -> Ptr Handle -> Status
foreign import ccall "MXKVStorePush" push :: Handle -> CUInt -> Ptr CInt -> Ptr Handle -> CInt -> Status
foreign import ccall "MXKVStorePull" pull :: Handle -> CUInt -> Ptr CInt -> Ptr Handle -> CInt -> Status
foreign import ccall "MXKVStoreSetUpdater" setUpdater :: Handle -> FunPtr Updater -> Ptr () -> Status
foreign import ccall "wrapper" wrapUpdater :: Updater -> IO (FunPtr Updater)

batchSize, hidden :: Int
batchSize = 100
hidden = 64

check :: Status -> IO ()
check call = do
  status <- call
  when (status /= 0) $ lastError >>= peekCString >>= die

-- Makes a call whose last argument is its result.
result :: Storable a => (Ptr a -> Status) -> IO a
result call = alloca $ \out -> check (call out) >> peek out

handles :: (Ptr CUInt -> Ptr (Ptr Handle) -> Status) -> IO [Handle]
handles call = alloca $ \count -> do
  list <- result (call count)
  peek count >>= \n -> peekArray (fromIntegral n) list

withList :: (Storable a, Num n) => [a] -> (n -> Ptr a -> IO b) -> IO b
withList items use = withArrayLen items (use . fromIntegral)

withParams :: Params -> (CUInt -> Ptr CString -> Ptr CString -> IO a) -> IO a
withParams params use =
  strings (map fst params) $ \count keys -> strings (map snd params) $ \_ -> use count keys
  where
    strings :: [String] -> (CUInt -> Ptr CString -> IO b) -> IO b
    strings texts inner = withMany withCString texts (`withList` inner)

named :: (CString -> Ptr Handle -> Status) -> String -> IO Handle
named call name = withCString name (result . call)

invokeInto :: Handle -> String -> [Handle] -> Params -> IO ()
invokeInto target name inputs params = do
  op <- named getOp name
  withList inputs $ \count list -> with 1 $ \one -> with target $ \targets -> with targets $ \out ->
    withParams params $ \n keys values -> check (imperative op count list one out n keys values)

node :: String -> String -> Handle -> Params -> IO Handle
node op name input params = do
  creator <- named getOp op
  symbol <- withParams params $ \n keys values -> result (createAtom creator n keys values)
  withCString name $ \text -> with input (check . compose symbol text 1 nullPtr)
  return symbol

emptyArray :: [Int] -> IO Handle
emptyArray shape = withList (map fromIntegral shape) $ \rank dimensions -> result (createArray dimensions rank 1 0 0)

toList :: Int -> Handle -> IO [CFloat]
toList size array = allocaArray size $ \out ->
  check (copyOut array out (fromIntegral size)) >> peekArray size out

mnist :: FilePath -> FilePath -> IO Handle
mnist images labels = do
  creators <- handles listIterators
  names <- forM creators $ \creator -> allocaBytes 8 $ \unused ->
    result (\name -> describeIterator creator name unused unused unused unused unused) >>= peekCString
  Just creator <- return (lookup "MNISTIter" (zip names creators))
  withParams [("image", images), ("label", labels), ("batch_size", show batchSize), ("flat", "True"), ("silent", "True")] $
    \n keys values -> result (createIterator creator n keys values)

-- Copies each batch into the two arrays, with a legacy function, and then takes a step.
forBatches :: Handle -> (Handle, Handle) -> IO a -> IO [a]
forBatches iterator (images, labels) step = check (rewind iterator) >> named getFunction "_copyto" >>= go
  where
    go copy = do
      more <- result (advance iterator)
      if more == 0 then return [] else do
        forM_ [(batchData, images), (batchLabel, labels)] $ \(get, target) -> do
          source <- result (get iterator)
          with source $ \from -> with target (check . callFunction copy from nullPtr)
          check (freeArray source)
        (:) <$> step <*> go copy

descend :: Updater
descend _ gradient weight _ = do
  invokeInto weight "sgd_update" [weight, gradient] [("lr", "0.1"), ("rescale_grad", show (1 / fromIntegral batchSize :: Double))]
  mapM_ (check . freeArray) [gradient, weight]

rows :: Int -> [a] -> [[a]]
rows _ [] = []
rows width items = take width items : rows width (drop width items)

main :: IO ()
main = do
  files <- getArgs
  unless (length files == 4) $ die "usage: Perceptron TRAIN_IMAGES TRAIN_LABELS TEST_IMAGES TEST_LABELS"
  [training, testing] <- forM (rows 2 files) $ \pair -> mnist (head pair) (last pair)
  check (seed 1)

  input <- named createVariable "data"
  first <- node "FullyConnected" "fc1" input [("num_hidden", show hidden)]
  active <- node "Activation" "relu" first [("act_type", "relu")]
  second <- node "FullyConnected" "fc2" active [("num_hidden", "10")]
  network <- node "SoftmaxOutput" "softmax" second []

  let shapes = [[hidden, 784], [hidden], [10, hidden], [10]]
  inputs@(images, labels) <- (,) <$> emptyArray [batchSize, 784] <*> emptyArray [batchSize]
  weights <- mapM emptyArray shapes
  gradients <- mapM emptyArray shapes
  forM_ weights $ \weight -> invokeInto weight "_sample_uniform" [] [("low", "-0.07"), ("high", "0.07")]
  executor <- withList (images : weights ++ [labels]) $ \count arguments ->
    withArray (nullPtr : gradients ++ [nullPtr]) $ \stores -> withArray [0, 1, 1, 1, 1, 0] $ \requests ->
      result (bind network 1 0 count arguments stores requests 0 nullPtr)
  [output] <- handles (outputsOf executor)

  store <- named createStore "local"
  let onAll call arrays = withList arrays $ \count list -> withArray [0 .. 3] $ \keys -> check (call store count keys list)
  onAll initKeys weights
  wrapUpdater descend >>= \updater -> check (setUpdater store updater nullPtr)

  forM_ [1 .. 3 :: Int] $ \epoch -> do
    _ <- forBatches training inputs $ do
      check (forward executor 1)
      check (backward executor 0 nullPtr)
      onAll (\s n k list -> push s n k list 0) gradients
      onAll (\s n k list -> pull s n k list 0) weights
    hits <- fmap concat . forBatches testing inputs $ do
      check (forward executor 0)
      guesses <- map (\scores -> elemIndex (maximum scores) scores) . rows 10 <$> toList (10 * batchSize) output
      zipWith (==) guesses . map (Just . round) <$> toList batchSize labels
    printf "epoch %d: accuracy %.4f\n" epoch (fromIntegral (length (filter id hits)) / fromIntegral (length hits) :: Double)
